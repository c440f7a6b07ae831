# apt with all its state in the current directory. That needs no root, has fresh lists, and can be
# for any architecture without dpkg's knowing.
# shellcheck shell=bash

# private_apt apt-get|apt-cache ARGUMENT...
private_apt() {
	"$1" "${private_apt_options[@]}" "${@:2}"
}

# private_apt_update ARCHITECTURE: comes first.
private_apt_update() {
	private_apt_options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1"
		-o "Dir::State::Lists=$PWD/lists" -o "Dir::State::status=$PWD/status"
		-o "Dir::State::extended_states=$PWD/extended_states" -o "Dir::Cache=$PWD/cache"
		-o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
	mkdir -p lists/partial cache/archives/partial
	touch status
	# One source that fails need not be the one that is wanted.
	private_apt apt-get update || true
}
