#include "trace/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

/* So that many of one kind cannot crowd out a later one that matters more. */
#define MAX_OF_ONE_KIND 8

void warnings_init(struct warnings *warnings)
{
	pthread_mutex_init(&warnings->lock, NULL);
	warnings->count = warnings->left_out = 0;
}

static bool add_if_new(struct warnings *warnings, const struct warning *warning)
{
	size_t of_its_kind = 0;

	for (size_t i = 0; i < warnings->count; i++) {
		if (strcmp(warnings->items[i].text, warning->text) == 0)
			return false;
		of_its_kind += strcmp(warnings->items[i].kind, warning->kind) == 0;
	}
	if (of_its_kind == MAX_OF_ONE_KIND || warnings->count == MAX_WARNINGS) {
		warnings->left_out++;
		return false;
	}
	warnings->items[warnings->count] = *warning;
	__atomic_store_n(&warnings->count, warnings->count + 1, __ATOMIC_RELEASE);
	return true;
}

__attribute__((format(printf, 4, 0))) static void
add(struct warnings *warnings, const char *kind, bool is_urgent, const char *format, va_list values)
{
	struct warning warning = { .kind = kind };

	vsnprintf(warning.text, sizeof(warning.text), format, values);
	pthread_mutex_lock(&warnings->lock);

	bool is_new = add_if_new(warnings, &warning);

	pthread_mutex_unlock(&warnings->lock);
	if (is_new && is_urgent)
		log_info("warning: %s", warning.text);
}

void warn_now(struct warnings *warnings, const char *kind, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	add(warnings, kind, true, format, values);
	va_end(values);
}

void warn_in_report(struct warnings *warnings, const char *kind, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	add(warnings, kind, false, format, values);
	va_end(values);
}

size_t warnings_count(const struct warnings *warnings)
{
	return __atomic_load_n(&warnings->count, __ATOMIC_ACQUIRE);
}
