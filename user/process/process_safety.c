#include "process/process_safety.h"

#include <fnmatch.h>
#include <string.h>

#include "arch/cpu.h"
#include "base/procfs.h"

/* Signals 32 and 33, which glibc handles for itself in any program with threads. */
#define GLIBC_SIGNALS (3ULL << 31)
/* A program larger than this is not searched, and is taken to be unsafe. */
#define MAX_SEARCHED_CODE (1U << 20)

static bool is_unsafe_import(const char *import)
{
	static const char *const unsafe[] = {
		"*sigaction",  "*signal",	 "sigset",
		"sigvec",      "sigaltstack",	 "*profil",
		"*monstartup", "pthread_cancel", "pthread_setcanceltype",
		"dlopen",      "dlmopen",	 "dlsym",
		"dlvsym",      "syscall",	 "prctl",
		"arch_prctl",  "*mprotect",	 "*clone",
		"*context",    "*exec[lv]*",	 "system",
		"popen",       "posix_spawn*",
	};

	for (size_t i = 0; i < ARRAY_SIZE(unsafe); i++)
		if (fnmatch(unsafe[i], import, 0) == 0)
			return strcmp(import, "pthread_cond_signal") != 0;
	return false;
}

static bool may_make_system_calls(struct elf_file *file, const struct segment *segment)
{
	size_t available;
	const uint8_t *bytes = segment->size > MAX_SEARCHED_CODE
				       ? NULL
				       : elf_file_bytes(file, segment->address, &available);
	struct instruction instruction;

	if (!bytes)
		return true;
	for (size_t at = 0; at < available; at += instruction.length) {
		file->cpu->decode(bytes + at, available - at, at, false, &instruction);
		if (instruction.flags & IS_SYSTEM_CALL)
			return true;
	}
	return false;
}

static bool has_unsafe_import(const struct module *module)
{
	vec_for_each(import, &module->symbols.imports)
		if (is_unsafe_import(import->name))
			return true;
	return false;
}

static bool makes_own_system_calls(struct module *module)
{
	vec_for_each(segment, &module->file.segments)
		if (segment->is_code && may_make_system_calls(&module->file, segment))
			return true;
	return false;
}

static bool has_handlers_or_filter(pid_t pid)
{
	unsigned long long caught, seccomp = 0;

	procfs_number(PROC_PATH(pid, "status"), "Seccomp:", 10, &seccomp);
	return procfs_number(PROC_PATH(pid, "status"), "SigCgt:", 16, &caught) < 0 ||
	       caught & ~GLIBC_SIGNALS || seccomp;
}

bool process_leaves_stacks_alone(const struct image *image)
{
	/* A static program shows no imports, and a file alone says nothing of its libraries. */
	if (!image->pid || !image->modules.items[0]->file.has_interpreter ||
	    has_handlers_or_filter(image->pid))
		return false;
	vec_for_each(module, &image->modules)
		if (!module_is_runtime(*module) && has_unsafe_import(*module))
			return false;
	vec_for_each(module, &image->modules)
		if (!module_is_runtime(*module) && makes_own_system_calls(*module))
			return false;
	return true;
}

static bool has_shadow_stacks;

static void find_shadow_stacks(void)
{
	has_shadow_stacks = native_cpu->has_shadow_stacks();
}

bool machine_has_shadow_stacks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, find_shadow_stacks);
	return has_shadow_stacks;
}
