# What follows from $ARCH, the guest's architecture by Debian's name.
# shellcheck shell=bash disable=SC2034

host_arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
case ${ARCH:-$host_arch} in
amd64 | x86_64) arch=amd64 ;;
arm64 | aarch64) arch=arm64 ;;
*) echo "There is no guest for '$ARCH'; set ARCH to amd64 or arm64." >&2 && exit 2 ;;
esac
build=build
[[ $arch == "$host_arch" ]] || build=build/$arch
