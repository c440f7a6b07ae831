#include "base/custodian.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool has_writer(int read_fd)
{
	return read(read_fd, &(char){ 0 }, 1) < 0 && errno == EAGAIN;
}

Test(custodian, it_alone_holds_its_descriptor_and_holds_no_other)
{
	int given[2], other[2];

	cr_assert_eq(pipe2(other, O_NONBLOCK), 0);
	cr_assert_eq(pipe2(given, O_NONBLOCK), 0);

	int number = given[1];
	struct custodian *custodian = custodian_take(&given[1]);

	if (!custodian)
		cr_skip_test("this kernel or its seccomp filter lacks pidfd_getfd");
	cr_assert_eq(given[1], -1);
	cr_assert_eq(fcntl(number, F_GETFD), -1);
	close(other[1]);
	cr_assert_not(has_writer(other[0]));
	cr_assert(has_writer(given[0]));
	custodian_close(custodian);
	cr_assert_not(has_writer(given[0]));
}
