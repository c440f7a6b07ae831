#include "session/usual_times.h"

#include "base/error.h"

#define FEWEST 5

/* The fast calls are what is usual only if they are most of the calls. */
static bool find_usual_call(const struct recording *recording, const struct incident *incident,
			    struct incident_fact *fact, struct function_name *name)
{
	if (!incident->probed_function)
		return false;

	uint32_t index = incident->probed_function - 1;
	struct function_state state = recording->programs->functions[index];

	if (state.fast_calls < FEWEST ||
	    (state.fast_calls <= incident->count && state.fast_calls < COUNTED_FAST_CALLS))
		return false;
	planned_function_name(&recording->plan->functions.items[index], name);
	*fact = (struct incident_fact){
		FACT_USUAL, .usual = { state.fast_ns / state.fast_calls, state.fast_calls },
		.text = name->name
	};
	return true;
}

int usual_times_add(const struct recording *recording, struct incidents *incidents)
{
	struct usual_time request;

	TRY(programs_usual_request(recording->programs, &request));
	vec_for_each(incident, &incidents->list) {
		struct incident_fact fact = { FACT_USUAL, .usual = { request.ns, request.count } };
		struct function_name name;

		incident_drop_facts(incident, FACT_USUAL);
		if (find_usual_call(recording, incident, &fact, &name) ||
		    (incident->serves_request && request.count >= FEWEST))
			TRY(incident_add_fact(incident, fact));
	}
	return 0;
}
