#include "binary/cache.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"

/* A script runs the same few programs again and again, so the newest are kept with no holder. */
#define MAX_UNHELD 16

struct binary_cache {
	bool finds_stripped_names;
	pthread_mutex_t lock;	      /* over the rest, and each module's `holders` */
	VEC(struct module *) modules; /* the unheld ones are in the order of their release */
	uint64_t next_serial;
};

int binary_cache_create(bool finds_stripped_names, struct binary_cache **out)
{
	*out = malloc(sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct binary_cache){ .finds_stripped_names = finds_stripped_names,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	return 0;
}

void binary_cache_destroy(struct binary_cache *cache)
{
	if (!cache)
		return;
	vec_for_each(module, &cache->modules)
		module_destroy(*module);
	vec_free(&cache->modules);
	free(cache);
}

/* A file can be overwritten in place, and is another module then. */
static bool is_current(const struct module *module)
{
	if (module->file_state == FILE_UNGUARDED)
		return !module_file_has_changed(module);
	return module->file_state != FILE_CHANGED;
}

static struct module *hold_known(struct binary_cache *cache, uint64_t device, uint64_t inode)
{
	vec_for_each(module, &cache->modules) {
		if (inode && (*module)->device == device && (*module)->inode == inode &&
		    is_current(*module)) {
			(*module)->holders++;
			return *module;
		}
	}
	return NULL;
}

struct module *binary_cache_find(struct binary_cache *cache, uint64_t device, uint64_t inode)
{
	LOCK_SCOPE(&cache->lock);
	return hold_known(cache, device, inode);
}

/* Another thread may have read the same file meanwhile, and then its module is the one. */
static int add(struct binary_cache *cache, struct module **new, struct module **held)
{
	LOCK_SCOPE(&cache->lock);
	*held = hold_known(cache, (*new)->device, (*new)->inode);
	if (*held)
		return 0;
	TRY(vec_push(&cache->modules, *new));
	*held = TAKE(*new);
	(*held)->cache = cache;
	(*held)->serial = cache->next_serial++;
	(*held)->holders = 1;
	return 0;
}

int binary_cache_open(struct binary_cache *cache, int fd, const struct module_origin *origin,
		      struct module **out)
{
	AUTO(module) module = NULL;

	TRY(module_create(fd, origin, &module));
	if (cache->finds_stripped_names && module_find_stripped_names(module, origin->pid) < 0)
		log_debug("%s", error_message());
	return add(cache, &module, out);
}

size_t binary_cache_count(struct binary_cache *cache)
{
	LOCK_SCOPE(&cache->lock);
	return cache->modules.count;
}

struct module *module_hold(struct module *module)
{
	LOCK_SCOPE(&module->cache->lock);
	module->holders++;
	return module;
}

static void take_out(struct binary_cache *cache, const struct module *module)
{
	size_t kept = 0;

	vec_for_each(each, &cache->modules)
		if (*each != module)
			cache->modules.items[kept++] = *each;
	cache->modules.count = kept;
}

void module_release(struct module *module)
{
	if (!module)
		return;

	struct binary_cache *cache = module->cache;
	struct module *oldest = NULL;
	size_t unheld = 0;

	LOCK_SCOPE(&cache->lock);
	if (--module->holders)
		return;
	take_out(cache, module);
	cache->modules.items[cache->modules.count++] = module;
	vec_for_each(each, &cache->modules)
		if (!(*each)->holders && !unheld++)
			oldest = *each;
	if (unheld > MAX_UNHELD) {
		take_out(cache, oldest);
		module_destroy(oldest);
	}
}
