/* Recognises files that people mistake for method traces, to say what to do with them. */
#include "format/reader.h"

#define COPY_AGAIN "; copy it again as a binary file, as with 'adb pull'"

/* Its packets are field 1 of a protocol buffer, whose tag is a line feed. */
static bool is_perfetto(struct cursor start)
{
	if (cursor_unsigned(&start, 1) != '\n')
		return false;
	while (cursor_left(&start))
		if (cursor_unsigned(&start, 1) < '\t')
			return true;
	return false;
}

int refuse_other_file(const struct source *source, struct cursor start)
{
	static const char *const known[][2] = {
		{ "PERFILE2", "a perf.data file; read it with 'perf report'" },
		{ "SIMPLEPERF", "a simpleperf profile; open it in Android Studio" },
		{ "*version\r", "a binary trace whose line ends were converted" COPY_AGAIN },
		{ "\xef\xbb\xbf*version", "a binary trace that was saved as text" COPY_AGAIN },
		{ "\xef\xbb\xbfSLOW", "a binary trace that was saved as text" COPY_AGAIN },
		{ "\177ELF", "a program; name a trace, or see its functions with 'tracer list'" },
		{ "PK\3\4", "a zip archive; unpack it first" },
		{ "\x28\xb5\x2f\xfd", "a zstd archive; unpack it first" },
		{ "\3757zXZ", "an xz archive; unpack it first" },
		{ "BZh", "a bzip2 archive; unpack it first" },
		{ "\x1f\x8b", "a file that was gzipped twice; unpack it first" },
		{ "JAVA PROFILE", "a heap dump; open it in Android Studio" },
		{ "# tracer: ", "an ftrace or systrace text; open it at ui.perfetto.dev" },
		{ "TRACE:", "an atrace capture; open it at ui.perfetto.dev" },
		{ "{\"traceEvents\"", "a Chrome JSON trace; open it at ui.perfetto.dev" },
		{ "<!DOCTYPE", "a web page; open it in a browser, or download the trace itself" },
		{ "<!doctype", "a web page; open it in a browser, or download the trace itself" },
		{ "version https://git-lfs",
		  "a Git LFS pointer; fetch the file with 'git lfs pull'" },
	};
	static const char classic_in_utf16[] = "\xff\xfe*\0v\0e\0r\0",
			  others_in_utf16[] = "\xff\xfeS\0L\0O\0W\0";
	const char *what =
		is_perfetto(start) ? "a Perfetto trace; open it at ui.perfetto.dev" : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		what = begins_with(start, known[i][0]) ? known[i][1] : what;
	if (begins_with_bytes(start, classic_in_utf16, sizeof(classic_in_utf16) - 1) ||
	    begins_with_bytes(start, others_in_utf16, sizeof(others_in_utf16) - 1))
		what = "a binary trace that was saved as UTF-16, as by PowerShell's >" COPY_AGAIN;
	return what ? fail(EBADMSG, "%s looks like %s", source->name, what) : 0;
}
