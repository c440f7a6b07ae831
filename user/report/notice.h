/* One occurrence of an incident in one line, as a watch prints it. */
#pragma once

#include "base/error.h"
#include "trace/incidents.h"

/* Times are Unix times. */
struct notice {
	const struct incident *incident;
	const struct occurrence *occurrence; /* only the incident's worst has its facts */
	const char *target;
	uint32_t id;
	uint64_t count;	   /* of the incident so far, with this one */
	uint64_t usual_ns; /* of its kind of work, or 0 */
	bool is_ongoing;
};

/* Each gives a new string. "blocked in fsync on /var/db/log, in flush (log.c:12)" */
int incident_describe(const struct incident *incident, char **text);
/* `path` is that of its trace, or NULL. The line ends with a line feed. */
int notice_line(const struct notice *notice, const char *path, bool as_json, char **line);

/* "2026-01-31 23:59:59.123" by the local clock, or as RFC 3339 has it in UTC. */
struct date_text {
	char text[48];
};

struct date_text date_text(uint64_t date, bool for_programs);
