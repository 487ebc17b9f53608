#include "live/bpf/probe_events.h"

#include "base/nearest.h"
#include "probe/capture.h"
#include "probe/kinds.h"
#include "spec/event.h"

#define AT(member) offsetof(struct pl_shape_limits, member)

static const struct pl_shape_limits event_limits = { .depth = 2, .fields = 200, .elements = 8, .text = 1024 };
/* A tree has a line for each call, and there may be very many. */
static const struct pl_shape_limits call_limits = { .depth = 2, .fields = 32, .elements = 4, .text = 256 };

static const struct {
	const char *key;
	size_t offset;
	u32 min, max;
} limit_terms[] = {
	{ "depth", AT(depth), 0, PL_MAX_POINTER_DEPTH },
	{ "fields", AT(fields), 16, PL_MAX_SHAPE_FIELDS },
	{ "elements", AT(elements), 0, PL_MAX_SHAPE_ELEMENTS },
	{ "text", AT(text), 1, PL_MAX_SHAPE_TEXT },
};

static bool apply_term(const struct pl_term *term, struct pl_shape_limits *limits, GError **error)
{
	g_auto(pl_nearest) nearest = { .wanted = term->key };

	for (size_t i = 0; i < G_N_ELEMENTS(limit_terms); i++) {
		u32 min = limit_terms[i].min, max = limit_terms[i].max;

		pl_nearest_offer(&nearest, limit_terms[i].key);
		if (strcmp(term->key, limit_terms[i].key) != 0)
			continue;
		if (!term->value || !term->is_number || term->number < min || term->number > max)
			return pl_fail_span(error, term->value_span, "%s is a number from %u to %u", term->key, min,
					    max);
		*(u32 *)((char *)limits + limit_terms[i].offset) = term->number;
		return true;
	}
	return pl_fail_span(error, term->key_span,
			    "a probe takes no term '%s'%s\nits own are depth, fields, elements and text", term->key,
			    pl_nearest_hint(&nearest));
}

static bool read_terms(const struct pl_event_spec *spec, struct pl_capture_request *request, GError **error)
{
	for (int option = PL_OPTION_CONFIG; option < PL_OPTION_CALL_GRAPH; option++)
		if (spec->options[option])
			return pl_fail_span(error, spec->options[option]->key_span,
					    "a probe records every hit that passes its --filter, and takes no '%s'",
					    spec->options[option]->key);
	request->name = spec->options[PL_OPTION_NAME] && !spec->follows_calls ? spec->label : NULL;
	request->limits = spec->follows_calls ? call_limits : event_limits;
	for (guint i = 0; i < spec->terms->len; i++)
		if (!apply_term(spec->terms->pdata[i], &request->limits, error))
			return false;
	return true;
}

static const struct pl_capture_request *add_probe(struct pl_script_set *set, struct pl_instance *instance,
						  const char *kind, struct pl_capture_request wanted, GError **error)
{
	struct pl_probe *probe = pl_probe_new(instance->spec->label, instance->spec->label);

	probe->kind = g_strdup(kind);
	probe->target = instance->spec->name;
	probe->body = set->keep_all;
	probe->capture = pl_capture_request_new(wanted);
	g_ptr_array_add(instance->captures, probe->capture);
	g_ptr_array_add(instance->probes, probe);
	return pl_probe_resolve(set->env, probe, error) ? probe->capture : NULL;
}

/* The returns come first, because they may be refused where the entries would not. */
static bool add_calls(struct pl_script_set *set, struct pl_instance *instance, struct pl_capture_request wanted,
		      GError **error)
{
	const char *kind = instance->spec->system;

	wanted.only_counts = set->config->counts_calls;
	wanted.min_duration = set->config->min_call_duration;
	wanted.system = "return";
	wanted.role = PL_ROLE_RETURN;
	wanted.returns =
		add_probe(set, instance, strcmp(kind, "kprobe") == 0 ? "kretprobe" : "uretprobe", wanted, error);
	wanted.system = "call";
	wanted.role = PL_ROLE_CALL;
	return wanted.returns && add_probe(set, instance, kind, wanted, error);
}

/* Whoever forgets the file gets an error about the kernel. Returns false. */
static bool explain_kernel_calls(const struct pl_event_spec *spec, GError **error)
{
	if (!error || strcmp(spec->system, "kprobe") != 0)
		return false;

	char *message = g_strdup_printf("%s\nfor a program's functions, name its file: --calls FILE:%s",
					(*error)->message, spec->name);

	g_free((*error)->message);
	(*error)->message = message;
	return false;
}

bool pl_probe_events_add(struct pl_script_set *set, const struct pl_event_spec *spec,
			 const struct pl_channel_options *options, GError **error)
{
	struct pl_capture_request wanted = { .system = spec->system, .catalog = set->codegen->catalog };

	if (!read_terms(spec, &wanted, error) || !pl_probe_env_prepare(set->env, error))
		return false;

	struct pl_instance *instance = pl_instance_new(set->codegen, NULL, NULL, spec, options);

	g_ptr_array_add(set->instances, instance);
	set->env->roots_only = options->roots_only || set->config->target.kind == PL_TARGET_THREADS;
	if (spec->follows_calls && !add_calls(set, instance, wanted, error))
		return explain_kernel_calls(spec, error);
	if (!spec->follows_calls && !add_probe(set, instance, spec->system, wanted, error))
		return false;
	return pl_instance_declare(instance, error);
}
