#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/perf_map.h"
#include "runtime/runtimes.h"

static struct perf_map map;
static int file;

static void set_up(void)
{
	file = memfd_create("map", 0);
}

static void tear_down(void)
{
	perf_map_deinit(&map);
}

TestSuite(perf_map, .init = set_up, .fini = tear_down);

static void append(const void *bytes, size_t size, uint64_t read_at)
{
	cr_assert_eq(write(file, bytes, size), (ssize_t)size);
	cr_assert_eq(perf_map_update(&map, file, read_at), 0);
}

static void append_text(const char *text, uint64_t read_at)
{
	append(text, strlen(text), read_at);
}

static const char *name_at(uint64_t address, uint64_t time)
{
	const struct perf_map_entry *entry = perf_map_find(&map, address, time);

	return entry ? perf_map_name(&map, entry) : "none";
}

Test(perf_map, an_address_has_the_name_that_it_had_at_the_time)
{
	append_text("1000 20 old\n", 100);
	append_text("", 200);
	append_text("1010 20 new\n", 300);
	cr_assert_str_eq(name_at(0x1010, 150), "old");
	cr_assert_str_eq(name_at(0x1010, 250), "none");
	cr_assert_str_eq(name_at(0x1010, 300), "new");
	cr_assert_str_eq(name_at(0x1030, 300), "none");
}

Test(perf_map, a_line_is_read_once_it_is_whole_and_bad_ones_are_passed_over)
{
	append_text("what\n\n0x0010 0x8 void A.b(int, int)\r\n2000 8 ha", 100);
	cr_assert_str_eq(name_at(0x10, 100), "void A.b(int, int)");
	cr_assert_str_eq(name_at(0x2000, 100), "none");
	append_text("lf\n", 200);
	cr_assert_str_eq(name_at(0x2000, 200), "half");
}

Test(perf_map, one_that_is_written_anew_is_read_from_its_start)
{
	append_text("1000 8 first\n", 100);
	cr_assert_eq(lseek(file, 0, SEEK_SET), 0);
	append_text("1000 8 other\n2000 8 more\n", 200);
	cr_assert_str_eq(name_at(0x1000, 200), "other");
}

Test(perf_map, a_jitdump_has_times_of_its_own_and_code_that_moves)
{
	const uint64_t header[] = { 0x14a695444, 40, 0, 0, 0 };
	const uint64_t load[] = { 64ULL << 32, 10, 0, 0x1000, 0x1000, 8, 1, 'f' };
	const uint64_t move[] = { 64ULL << 32 | 1, 20, 0, 0x2000, 0x1000, 0x2000, 8, 1 };
	const uint64_t reuse[] = { 64ULL << 32, 30, 0, 0x1000, 0x1000, 8, 2, 'g' };

	append(header, sizeof(header), 100);
	append(load, sizeof(load), 100);
	append(move, sizeof(move), 100);
	append(reuse, sizeof(reuse), 100);
	cr_assert_str_eq(name_at(0x1000, 9), "none");
	cr_assert_str_eq(name_at(0x1000, 15), "f");
	cr_assert_str_eq(name_at(0x2000, 25), "f");
	cr_assert_str_eq(name_at(0x1000, 35), "g");
}
