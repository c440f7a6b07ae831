#include "session/process_warnings.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "process/process.h"
#include "trace/vocabulary.h"

#define FAILED_OWN_CHECK                                                                           \
	"If it runs without tracer, it may be checking its own code. Attach with -p once it is "   \
	"up, or use --sample"

static const char *advice_for(const struct process_ending *ending, int signal)
{
	if (ending->had_breakpoints && signal == SIGTRAP)
		return ". " DIED_ON_BREAKPOINT;
	if (ending->had_breakpoints && ending->is_launched && signal == SIGABRT)
		return ". " FAILED_OWN_CHECK;
	return "";
}

void warn_of_ending(struct warnings *warnings, const struct process_ending *ending)
{
	int status = ending->wait_status;
	int signal = ending->has_status && WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (signal && (ending->is_target || signal == SIGTRAP))
		warn_in_report(warnings, WARNING_PROCESS_ENDED,
			       "process %d was killed by signal %d (%s) during the recording%s",
			       ending->pid, signal, sigdescr_np(signal) ?: "real-time",
			       advice_for(ending, signal));
	else if (ending->is_target && !ending->is_launched && ending->has_status)
		warn_in_report(warnings, WARNING_PROCESS_ENDED,
			       "process %d exited with status %d during the recording", ending->pid,
			       WEXITSTATUS(status));
	else if (ending->is_target && !ending->is_launched)
		warn_in_report(warnings, WARNING_PROCESS_ENDED,
			       "process %d ended during the recording", ending->pid);
}

void warn_if_debugged(struct warnings *warnings, pid_t pid, bool is_leaving)
{
	pid_t debugger = process_debugger(process_live_thread(pid));
	struct process_stat stat = { .name = "?" };

	if (!debugger || debugger == getpid())
		return;
	process_read_stat(debugger, &stat);
	if (is_leaving)
		warn_now(warnings, WARNING_DEBUGGER,
			 "%s (%d) is still attached to process %d. If it is a debugger that set a "
			 "breakpoint during the recording, removing that can kill the process: "
			 "first "
			 "start tracer again with --max-overhead off, and stop it after the "
			 "debugger",
			 stat.name, debugger, pid);
	else
		warn_now(warnings, WARNING_DEBUGGER,
			 "%s (%d) is attached to process %d. If it is a debugger, its breakpoints "
			 "and ours can undo each other; detach it before the recording ends",
			 stat.name, debugger, pid);
}
