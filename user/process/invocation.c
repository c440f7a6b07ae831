#include "process/invocation.h"

#include <fcntl.h>
#include <regex.h>

#include "base/error.h"
#include "base/procfs.h"

static int append_file(struct invocation *invocation, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char block[4096];
	ssize_t size = -1;

	while (fd >= 0 && (size = read(fd, block, sizeof(block))) > 0)
		for (ssize_t i = 0; i < size; i++)
			TRY(vec_push(&invocation->text, block[i] ? block[i] : (char)' '));
	invocation->is_unknown |= size < 0;
	return 0;
}

int invocation_init(struct invocation *invocation, pid_t pid)
{
	*invocation = (struct invocation){ 0 };
	if (pid) {
		TRY(append_file(invocation, PROC_PATH(pid, "cmdline")));
		/* It is empty in the midst of an exec. */
		invocation->is_unknown |= !invocation->text.count;
		TRY(append_file(invocation, PROC_PATH(pid, "environ")));
	}
	return vec_push(&invocation->text, '\0');
}

void invocation_deinit(struct invocation *invocation)
{
	vec_free(&invocation->text);
}

bool invocation_may_match(const struct invocation *invocation, const char *pattern)
{
	regex_t compiled;

	if (invocation->is_unknown || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return true;

	bool matches = regexec(&compiled, invocation->text.items, 0, NULL, 0) != REG_NOMATCH;

	regfree(&compiled);
	return matches;
}
