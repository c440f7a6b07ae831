/*
 * Only the loader knows which libraries a command gets, so it runs under ptrace until it says that
 * they are in place. The command has not begun by then, and is not under ptrace once it does.
 */
#include "process/launch.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "process/image.h"

/*
 * Loaders call the hook before they map files, and again when they have. In glibc, the state tells
 * the two calls apart.
 */
#define LOADER_HOOK "_dl_debug_state"
#define LOADER_STATE "_r_debug"

struct child {
	const char *name;
	pid_t pid;
	int status; /* once it has ended, else -1 */
	bool is_at_exec;
};

struct child_failure {
	bool in_exec;
	int code;
};

struct breakpoint {
	uint64_t address;
	long original;
};

int shell_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/* Returns only if the command could not be run. */
static struct child_failure become_command(const struct launch_options *options)
{
	/* Before giving up root, or a set-user-id command would lose its privileges. */
	if (ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 ||
	    (options->output_to_errors && dup2(STDERR_FILENO, STDOUT_FILENO) < 0) ||
	    (options->user.used_sudo && invoker_become(&options->user) < 0))
		return (struct child_failure){ false, errno };
	sigprocmask(SIG_SETMASK, options->signal_mask, NULL);
	execvp(options->arguments[0], options->arguments);
	return (struct child_failure){ true, errno };
}

/* Waits for a trap, passing on any other signal. */
static int await_trap(struct child *child, enum __ptrace_request resume)
{
	for (int status;;) {
		if (waitpid(child->pid, &status, 0) < 0)
			return fail(errno, "cannot wait for %s: %s", child->name, strerror(errno));
		if (!WIFSTOPPED(status)) {
			child->status = shell_status(status);
			return fail(ECHILD,
				    "%s ended with status %d before it began; check that it runs "
				    "without tracer",
				    child->name, child->status);
		}
		child->is_at_exec = status >> 16 == PTRACE_EVENT_EXEC;
		if (WSTOPSIG(status) == SIGTRAP)
			return 0;
		ptrace(resume, child->pid, 0, WSTOPSIG(status));
	}
}

static int resume_until_trap(struct child *child, enum __ptrace_request resume)
{
	ptrace(resume, child->pid, 0, 0);
	return await_trap(child, resume);
}

static const char *advice_for(int exec_error, const struct launch_options *options)
{
	if (exec_error == ENOENT)
		return "check the name, or give its full path";
	if (options->user.used_sudo)
		return "it must be executable by you, or run with --as-root";
	return "it must be an executable file";
}

static int start_child(const struct launch_options *options, struct child *child)
{
	struct child_failure failure;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(errno, "cannot start %s: %s", child->name, strerror(errno));

	AUTO_CLOSE int from_child = ends[0];
	AUTO_CLOSE int to_parent = ends[1];

	child->pid = fork();
	if (child->pid < 0)
		return fail(errno, "cannot start %s: %s", child->name, strerror(errno));
	if (child->pid == 0) {
		failure = become_command(options);
		_exit(write(to_parent, &failure, sizeof(failure)) > 0 ? STATUS_CANNOT_RUN
								      : STATUS_TRACER_FAILED);
	}
	cleanup_fd(&to_parent);

	int result = await_trap(child, PTRACE_CONT);

	if (result == 0 || read(from_child, &failure, sizeof(failure)) != sizeof(failure))
		return result;
	if (!failure.in_exec) {
		child->status = STATUS_TRACER_FAILED;
		return fail(
			failure.code,
			"cannot take control of %s as it starts: %s; start it yourself and use -p",
			child->name, strerror(failure.code));
	}
	child->status = failure.code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
	return fail(failure.code, "cannot run %s: %s; %s", child->name, strerror(failure.code),
		    advice_for(failure.code, options));
}

static void insert_breakpoint(pid_t pid, struct breakpoint *breakpoint)
{
	if (!breakpoint->address)
		return;
	breakpoint->original = ptrace(PTRACE_PEEKTEXT, pid, breakpoint->address, 0);

	long patched = breakpoint->original;

	memcpy(&patched, native_cpu->breakpoint, native_cpu->breakpoint_size);
	ptrace(PTRACE_POKETEXT, pid, breakpoint->address, patched);
}

static void remove_breakpoint(pid_t pid, const struct breakpoint *breakpoint)
{
	if (breakpoint->address)
		ptrace(PTRACE_POKETEXT, pid, breakpoint->address, breakpoint->original);
}

/* Runs the child to either address, or to an exec. It is left there with its code as it was. */
static int run_to_either(struct child *child, uint64_t first, uint64_t second, uint64_t *reached)
{
	struct breakpoint breakpoints[] = { { .address = first }, { .address = second } };

	insert_breakpoint(child->pid, &breakpoints[0]);
	insert_breakpoint(child->pid, &breakpoints[1]);
	TRY(resume_until_trap(child, PTRACE_CONT));
	if (child->is_at_exec)
		return 0;
	remove_breakpoint(child->pid, &breakpoints[1]);
	remove_breakpoint(child->pid, &breakpoints[0]);
	*reached = native_cpu->get_program_counter(child->pid) - native_cpu->breakpoint_advance;
	if (*reached != first && *reached != second)
		return fail(ECHILD,
			    "%s stopped unexpectedly as it started; start it yourself and use -p",
			    child->name);
	native_cpu->set_program_counter(child->pid, *reached);
	return 0;
}

/* Where the child is to stop. An address that is not known is 0. */
struct stops {
	uint64_t entry, hook;
	uint64_t state; /* which tells the hook's calls apart */
};

/* Reads .dynsym itself, as a module's symbol table holds only functions. */
static uint64_t find_variable(const struct image *image, const struct module *module,
			      const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *table = elf_find_section(module->file.elf, ".dynsym", &header);
	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
		if (symbol.st_shndx != SHN_UNDEF &&
		    strcmp(elf_strptr(module->file.elf, header.sh_link, symbol.st_name) ?: "",
			   name) == 0)
			return symbol.st_value + image_bias(image, module);
	return 0;
}

static bool is_adding_files(pid_t pid, const struct stops *stops)
{
	return stops->state &&
	       (int)ptrace(PTRACE_PEEKDATA, pid, stops->state + offsetof(struct r_debug, r_state),
			   0) == RT_ADD;
}

/* Both are 0 for a static program. A loader that was named as the command has no entry yet. */
static int find_stops(pid_t pid, struct stops *stops)
{
	AUTO(image) image = NULL;

	*stops = (struct stops){ 0 };
	TRY(image_create_from_process(pid, &image));

	const struct module *executable = image->modules.items[0];

	if (executable->file.has_interpreter)
		stops->entry = executable->file.entry + image_bias(image, executable);
	else if (!module_is_runtime(executable))
		return 0;
	vec_for_each(module, &image->modules) {
		const struct symbol *symbol = symbol_table_export(&(*module)->symbols, LOADER_HOOK);

		if (symbol && !stops->hook) {
			stops->hook = symbol->address + image_bias(image, *module);
			stops->state = find_variable(image, *module, LOADER_STATE);
		}
	}
	return 0;
}

static int run_loader(struct child *child)
{
	struct stops stops;
	uint64_t reached = 0;

	child->is_at_exec = false;
	TRY(find_stops(child->pid, &stops));
	if (!stops.entry && !stops.hook)
		return 0;
	for (int calls = 1;; calls++) {
		TRY(run_to_either(child, stops.entry, stops.hook, &reached));
		if (child->is_at_exec || reached == stops.entry ||
		    (calls > 1 && !is_adding_files(child->pid, &stops)))
			return 0;
		if (!stops.entry)
			TRY(find_stops(child->pid, &stops));
		TRY(resume_until_trap(child, PTRACE_SINGLESTEP));
	}
}

static int load_command(struct child *child)
{
	/* If tracer dies now, a command with our breakpoints in it must not go on. */
	ptrace(PTRACE_SETOPTIONS, child->pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC);
	/* A loader that is given a static program executes it. */
	do
		TRY(run_loader(child));
	while (child->is_at_exec);
	return 0;
}

int launch_and_hold(const struct launch_options *options, pid_t *pid, int *status)
{
	struct child child = { .name = options->arguments[0], .status = -1 };
	int result = start_child(options, &child);

	if (result == 0)
		result = load_command(&child);
	if (result < 0 && child.pid > 0 && child.status < 0)
		launch_abandon(child.pid);
	*status = child.status < 0 ? STATUS_TRACER_FAILED : child.status;
	*pid = result < 0 ? 0 : child.pid;
	return result;
}

void launch_release(pid_t pid)
{
	ptrace(PTRACE_DETACH, pid, 0, 0);
}

void launch_abandon(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}
