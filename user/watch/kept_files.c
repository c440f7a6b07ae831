#include "watch/kept_files.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"

/* As in 20260131T235959.123Z_1a2b3c4d_212345us_redis-server.trace */
#define NAME_PATTERN "2???????T??????.???Z_????????_[0-9]*us_*.trace"
#define ID_OFFSET 21
#define LONGEST_TARGET 32

struct kept_file kept_file_for(uint32_t incident, uint64_t date, uint64_t duration,
			       const char *target)
{
	struct kept_file file = { .incident = incident, .microseconds = duration / MICROSECOND };
	time_t seconds = (time_t)(date / SECOND);
	char day[32], plain[LONGEST_TARGET + 1];
	struct tm parts;

	snprintf(plain, sizeof(plain), "%s", basename(target));
	for (char *at = plain; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '.')
			*at = '-';
	strftime(day, sizeof(day), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	snprintf(file.name, sizeof(file.name),
		 "%s.%03" PRIu64 "Z_%08" PRIx32 "_%" PRIu64 "us_%s.trace", day,
		 date % SECOND / MILLISECOND, incident, file.microseconds, plain);
	return file;
}

static bool read_name(int directory, const char *name, struct kept_file *file)
{
	struct stat status;
	char *end;

	if (fnmatch(NAME_PATTERN, name, 0) != 0 || strlen(name) >= sizeof(file->name) ||
	    fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return false;
	strcpy(file->name, name);
	file->incident = (uint32_t)strtoul(name + ID_OFFSET, &end, 16);
	file->microseconds = strtoull(end + 1, NULL, 10);
	file->bytes = (uint64_t)status.st_size;
	return true;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct kept_file *)left)->name,
		      ((const struct kept_file *)right)->name);
}

int kept_files_list(int directory, struct kept_files *files)
{
	AUTO_CLOSEDIR DIR *entries = fdopendir(openat(directory, ".", O_RDONLY | O_CLOEXEC));
	struct kept_file file;

	if (!entries)
		return fail(errno, "cannot list the directory of incidents: %s", strerror(errno));
	for (const struct dirent *entry; (entry = readdir(entries));)
		if (read_name(directory, entry->d_name, &file))
			TRY(vec_push(&files->list, file));
	vec_sort(&files->list, compare_names);
	return 0;
}
