#include "session/origin.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "trace/vocabulary.h"

#define PACKAGE_LISTS "/var/lib/dpkg/info"

/* The kernel cuts a process's name, and a server may rewrite its command line. */
void origin_init(struct origin *origin, const struct image *image)
{
	const struct module *executable = image->modules.items[0];
	struct process_stat stat = { .name = "" };

	process_read_stat(image->pid, &stat);

	const char *name = text_starts_with(executable->name, stat.name) ? executable->name
			   : text_starts_with(executable->started_as, stat.name)
				   ? executable->started_as
				   : stat.name;

	*origin = (struct origin){ .image = image };
	snprintf(origin->program, sizeof(origin->program), "%s", name);
}

/* The C library has nameless frames in every stack, and they say little. */
static const struct module *file_if_unnamed(const struct image *image,
					    const struct method_text *frame)
{
	if (!text_starts_with(frame->name, frame->module) ||
	    !text_starts_with(frame->name + strlen(frame->module), "+0x"))
		return NULL;
	vec_for_each(module, &image->modules)
		if (strcmp((*module)->name, frame->module) == 0 && !module_is_runtime(*module) &&
		    (*module)->has_stripped_names && !(*module)->debug.elf)
			return *module;
	return NULL;
}

/* The one that matters most: the innermost, in the worst incident. */
static const struct module *find_unnamed_file(const struct image *image,
					      const struct incidents *incidents,
					      const struct trace_catalog *catalog)
{
	const struct module *found = NULL;

	vec_for_each(incident, &incidents->list)
		for (size_t i = incident->stack.count; !found && i-- > 0;)
			found = file_if_unnamed(image, &incident->stack.items[i].text);
	vec_for_each(method, &catalog->methods)
		if (!found && (method->kind == METHOD_FUNCTION || method->kind == METHOD_SAMPLED))
			found = file_if_unnamed(image, &method->text);
	return found;
}

/* A list may have /lib where the process has /usr/lib. */
static bool lists_path(int root, const char *list, const char *path)
{
	char full[PATH_MAX];
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	snprintf(full, sizeof(full), PACKAGE_LISTS "/%s", list);

	int fd = procfs_open_in_root(root, full);
	AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file)
		cleanup_fd(&fd);
	while (file && getline(&line, &size, file) > 0) {
		line[strcspn(line, "\n")] = '\0';
		if (strcmp(line, path) == 0 ||
		    (text_starts_with(path, "/usr/") && strcmp(line, path + strlen("/usr")) == 0))
			return true;
	}
	return false;
}

/* By dpkg's lists in the target's own root, which may be a container's that we must not run. */
static void find_package(pid_t pid, const char *path, char package[ORIGIN_NAME_SIZE])
{
	AUTO_CLOSE int root = procfs_open_root(pid);

	if (root < 0)
		root = procfs_open_root(getpid());

	AUTO_CLOSE int found = procfs_find_in_root(root, PACKAGE_LISTS);
	struct dirent **entries = NULL;
	int count =
		found < 0 || (!text_starts_with(path, "/usr/") && !text_starts_with(path, "/lib"))
			? 0
			: scandirat(found, ".", &entries, NULL, NULL);

	*package = '\0';
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!*package && text_ends_with(name, ".list") && lists_path(root, name, path))
			snprintf(package, ORIGIN_NAME_SIZE, "%.*s-dbgsym",
				 (int)MIN(strcspn(name, ":"), strlen(name) - strlen(".list")),
				 name);
		free(entries[i]);
	}
	free(entries);
}

static int add_name(struct trace_catalog *catalog, const char *key, const char *name)
{
	char cut[ORIGIN_NAME_SIZE];

	text_escape(*name ? name : "?", cut, sizeof(cut));
	return trace_catalog_add_text(catalog, key, cut);
}

int origin_add_names(struct trace_catalog *catalog, const char *program)
{
	struct utsname machine = { .nodename = "" };

	uname(&machine);
	TRY(add_name(catalog, KEY_HOST, machine.nodename));
	return add_name(catalog, KEY_PROGRAM, program);
}

int origin_add(struct origin *origin, const struct incidents *incidents,
	       struct trace_catalog *catalog)
{
	const struct module *unnamed = find_unnamed_file(origin->image, incidents, catalog);

	TRY(origin_add_names(catalog, origin->program));
	TRY(add_name(catalog, KEY_EXECUTABLE, origin->image->modules.items[0]->name));
	if (!unnamed)
		return 0;
	if (unnamed != origin->looked_up)
		find_package(origin->image->pid, unnamed->path, origin->package);
	origin->looked_up = unnamed;
	TRY(add_name(catalog, KEY_UNNAMED_FILE, unnamed->name));
	return *origin->package ? add_name(catalog, KEY_UNNAMED_PACKAGE, origin->package) : 0;
}
