/* Probes on the kernel's functions: picks the cheapest attach method for each place, and finds its arguments. */
#include "base/fd.h"
#include "bpf/link_pool.h"
#include "kernel/rights.h"
#include "object/script.h"
#include "probe/capture.h"
#include "probe/kernel/kprobe_attach.h"
#include "probe/kernel/kprobe_missed.h"
#include "probe/kernel/kprobe_section.h"
#include "probe/kernel/kprobe_site.h"
#include "probe/kernel/kprobe_syscall.h"
#include "probe/lists.h"
#include "symbols/names.h"
#include "symbols/variables.h"
#include "probe/kernel/kprobe_capture.h"
#include "object/object.h"

struct resolver {
	const struct pl_kprobe_request *request;
	struct pl_probe_env *env;
	struct pl_kernel_functions *functions;
	bool is_glob;
};

static struct pl_kernel_functions *kernel_functions(struct pl_probe_env *env, GError **error)
{
	struct pl_kernel_functions *functions = g_datalist_get_data(&env->shared, "kernel functions");

	if (functions)
		return functions;
	functions = pl_kernel_functions_new(env->kernel_btf, env->tracefs, error);
	if (functions)
		g_datalist_set_data_full(&env->shared, "kernel functions", functions,
					 (GDestroyNotify)pl_kernel_functions_free);
	return functions;
}

static const struct pl_kernel_function *describe(const struct resolver *resolver, const struct pl_kernel_place *place)
{
	return pl_kernel_functions_describe(resolver->functions, place->point.symbol);
}

static u32 available_arguments(const struct pl_prototype *prototype, bool is_return)
{
	if (is_return)
		return prototype->has_result ? 1 : 0;
	return prototype->is_open ? PL_MAX_PARAMETERS : prototype->count;
}

static bool arguments_from_prototype(const struct resolver *resolver, const struct pl_kernel_place *place,
				     enum pl_saved saved, struct pl_kernel_arguments *arguments, GError **error)
{
	const char *name = place->point.symbol->name;
	struct pl_prototype prototype;

	pl_prototype_of_function(&prototype, describe(resolver, place), saved);

	bool is_return = resolver->request->is_return;
	u32 available = available_arguments(&prototype, is_return);

	if (arguments->count > available && !resolver->is_glob) {
		if (is_return)
			return pl_fail(error, PL_ERROR_SCRIPT, "%s returns nothing; write KRETPROBE(%s)", name,
				       resolver->request->function);
		return pl_fail(error, PL_ERROR_SCRIPT,
			       "KPROBE(%s) has %u parameters, and the function has %u\n"
			       "'probelet list --functions %s' shows its prototype",
			       resolver->request->function, arguments->count, available, name);
	}
	for (u32 i = 0; i < arguments->count; i++) {
		if (i >= available)
			arguments->locations[i] = pl_location_of_constant(0);
		else if (is_return)
			arguments->locations[i] = prototype.result.location;
		else
			arguments->locations[i] = prototype.parameters[i].location;
	}
	return true;
}

/* An argument that the compiler has optimised away is 0. */
static void arguments_from_dwarf(const struct resolver *resolver, const struct pl_kernel_place *place,
				 struct pl_kernel_arguments *arguments)
{
	struct pl_binary *vmlinux = pl_kernel_functions_vmlinux(resolver->functions, NULL);
	g_autoptr(GPtrArray) names = pl_variable_names(vmlinux, &place->debug, false, NULL);

	for (u32 i = 0; i < arguments->count; i++) {
		struct pl_location *location = &arguments->locations[i];

		if (names && i < names->len &&
		    pl_variable_locate(vmlinux, &place->debug, names->pdata[i], NULL, 0, location, NULL) &&
		    location->base != pl_machine.registers[pl_machine.ip].offset) {
			location->kernel_reads = UINT32_MAX;
			continue;
		}
		*location = pl_location_of_constant(0);
		pl_note(resolver->env->notes, "argument %u of %s is gone in some inlined copies, and reads as 0 there",
			i + 1, resolver->request->function);
	}
}

static bool find_arguments(const struct resolver *resolver, const struct pl_kernel_place *place, enum pl_saved saved,
			   struct pl_kernel_arguments *arguments, GError **error)
{
	*arguments = (struct pl_kernel_arguments){ .count = resolver->request->probe->argument_count };
	if (!arguments->count)
		return true;
	if (place->is_entry)
		return arguments_from_prototype(resolver, place, saved, arguments, error);
	arguments_from_dwarf(resolver, place, arguments);
	return true;
}

/* Returns 0, or the errno that says why the place cannot have a trampoline. */
static int add_trampoline(const struct resolver *resolver, const struct pl_kernel_place *place)
{
	const struct pl_kernel_function *function = describe(resolver, place);
	const struct pl_symbol *symbol = place->point.symbol;
	enum bpf_attach_type type = resolver->request->is_return ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY;
	struct pl_kernel_arguments arguments;

	/* The kernel finds a trampoline's function by the name in its BTF. */
	if (!function || !place->is_entry || place->is_ambiguous || strchr(symbol->name, '.') ||
	    !find_arguments(resolver, place, PL_SAVED_WORDS, &arguments, NULL))
		return ENOENT;

	pl_autofd int module = symbol->module ? pl_module_btf_open(symbol->module) : -1;

	if (symbol->module && module < 0)
		return ENOENT;

	const struct pl_program_attr attr = {
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = type,
		.attach_btf_id = function->id,
		.attach_btf_fd = MAX(module, 0),
		.flags = resolver->request->may_sleep ? BPF_F_SLEEPABLE : 0,
	};
	int refused = pl_trampoline_try(&attr, arguments.locations, arguments.count);

	if (refused)
		return refused;

	struct pl_site *site = pl_kprobe_site_add_at(resolver->request, resolver->functions, place,
						     type == BPF_TRACE_FEXIT ? "fexit" : "fentry");
	struct pl_kprobe_site *kprobe = site->data;

	kprobe->arguments = arguments;
	site->method = &pl_attach_trampoline;
	site->attr = attr;
	site->preemptible = resolver->env->preemption.is_on;
	kprobe->module_btf = g_steal_fd(&module);
	return 0;
}

static bool need_kprobes(const struct pl_kernel_place *place, int no_trampoline, GError **error)
{
	if (pl_kprobes_check(error))
		return true;
	g_prefix_error(error, "cannot probe %s: %s", place->point.symbol->name,
		       no_trampoline == EPERM ? "fentry is refused here, and " : "");
	return false;
}

static bool require_trampoline(const struct resolver *resolver, const struct pl_kernel_place *place, GError **error)
{
	const char *section = resolver->request->probe->section;
	int refused = add_trampoline(resolver, place);

	if (refused == ENOENT)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"%s: fentry needs a function that is in the kernel's BTF under a name of its own, and %s is "
			"not; KPROBE() takes any",
			section, place->point.symbol->name);
	if (refused == EINVAL && resolver->request->may_sleep)
		return pl_fail(
			error, PL_ERROR_UNSUPPORTED,
			"%s: this kernel lets no program sleep in %s; remove the '.s', or probe a function that is "
			"open to error injection",
			section, place->point.symbol->name);
	if (refused)
		return pl_fail_kernel(error, refused, "%s: this kernel refuses fentry and fexit there", section);
	return true;
}

static bool can_link_at_once(const struct resolver *resolver, const struct pl_kernel_place *place)
{
	return place->point.symbol->address && !place->point.offset && pl_kprobes_have_link(BPF_TRACE_KPROBE_MULTI) &&
	       (!resolver->request->is_return || pl_kprobe_misses_in_link(resolver->env->kernel_btf, true));
}

static struct pl_site *add_kprobe(const struct resolver *resolver, const struct pl_kernel_place *place, GError **error)
{
	struct pl_site *site = pl_kprobe_site_add_at(resolver->request, resolver->functions, place, NULL);
	struct pl_kprobe_site *kprobe = site->data;

	return find_arguments(resolver, place, PL_SAVED_REGISTERS, &kprobe->arguments, error) ? site : NULL;
}

/*
 * A trampoline that is preempted makes the kernel skip calls. A kprobe cannot be preempted, but while one runs, the
 * kernel skips every other kprobe and tracepoint program that an interrupt hits. Old kernels do not count those, so
 * there only a probe that is alone takes the risk. A return needs a link for many kprobes: a single one follows too few
 * calls at a time.
 */
static bool prefers_kprobe(const struct resolver *resolver, const struct pl_kernel_place *place)
{
	const struct pl_kprobe_request *request = resolver->request;

	if (!resolver->env->preemption.is_on)
		return false;
	if (request->is_return)
		return can_link_at_once(resolver, place);
	return pl_kprobe_misses_in_link(resolver->env->kernel_btf, false) || !request->probe->script ||
	       request->probe->script->probes->len == 1;
}

/*
 * Each of the two is the fallback of the other. Some kernels load a trampoline and cannot attach it, and only a
 * trampoline gives the body pointers that a helper takes.
 */
static bool add_kprobe_beside(const struct resolver *resolver, const struct pl_kernel_place *place,
			      struct pl_site *trampoline, GError **error)
{
	struct pl_site *kprobe = add_kprobe(resolver, place, error);

	if (!kprobe)
		return false;
	if (!prefers_kprobe(resolver, place)) {
		trampoline->fallback = kprobe;
		kprobe->is_fallback = true;
		return true;
	}
	if (resolver->request->is_return)
		pl_kprobe_site_use_multi(kprobe);
	kprobe->fallback = trampoline;
	trampoline->is_fallback = true;
	return true;
}

static bool add_place(const struct resolver *resolver, const struct pl_kernel_place *place, GError **error)
{
	const struct pl_kprobe_request *request = resolver->request;
	const GPtrArray *sites = request->probe->sites;
	int no_trampoline = ENOENT;

	if (request->style == PL_KPROBE_TRAMPOLINE)
		return require_trampoline(resolver, place, error);
	/* A trampoline's context is no struct pt_regs. */
	if (request->style == PL_KPROBE_MACRO && !request->probe->reads_context)
		no_trampoline = add_trampoline(resolver, place);
	if (!no_trampoline) {
		if (!pl_kprobes_check(NULL))
			return true;
		return add_kprobe_beside(resolver, place, sites->pdata[sites->len - 1], error);
	}
	if (!need_kprobes(place, no_trampoline, error))
		return false;
	if (no_trampoline == EPERM)
		pl_note(resolver->env->notes, "this kernel refuses fentry, so kprobes are used, which cost more");
	return add_kprobe(resolver, place, error);
}

static struct pl_kprobe_site *site_with(const struct pl_probe *probe, const struct pl_kernel_arguments *arguments)
{
	for (guint i = 0; i < probe->sites->len; i++) {
		struct pl_kprobe_site *kprobe = ((struct pl_site *)probe->sites->pdata[i])->data;
		u32 same = 0;

		while (same < arguments->count &&
		       pl_location_equal(&kprobe->arguments.locations[same], &arguments->locations[same]))
			same++;
		if (same == arguments->count)
			return kprobe;
	}
	return NULL;
}

/* The matches of a glob share a program wherever their arguments are alike. */
static bool add_together(const struct resolver *resolver, const GArray *places, GError **error)
{
	const struct pl_kprobe_request *request = resolver->request;
	const struct pl_kernel_place *first = (struct pl_kernel_place *)places->data;
	/* One function that cannot be traced would fail the whole link. */
	bool is_multi = pl_kernel_functions_know_traceable(resolver->functions) && can_link_at_once(resolver, first);

	if (!is_multi && places->len > PL_MAX_CLOSED_IN_PLACE)
		pl_note(resolver->env->notes,
			"the probes of %s are attached one by one, which is slow, and removed in the background; a kernel "
			"with CONFIG_FPROBE does both at once",
			request->function);
	for (const struct pl_kernel_place *place = first; place < first + places->len; place++) {
		struct pl_kernel_arguments arguments;

		if (!find_arguments(resolver, place, PL_SAVED_REGISTERS, &arguments, error))
			return false;

		struct pl_kprobe_site *kprobe = site_with(request->probe, &arguments);

		if (!kprobe) {
			struct pl_site *site =
				pl_kprobe_site_add(request, resolver->functions, NULL, request->function);

			if (is_multi)
				pl_kprobe_site_use_multi(site);
			kprobe = site->data;
			kprobe->arguments = arguments;
			kprobe->may_skip = true;
		}
		g_array_append_val(kprobe->points, place->point);
	}
	return true;
}

static bool add_session(const struct resolver *resolver, const GArray *places, GError **error)
{
	const struct pl_kprobe_request *request = resolver->request;
	const struct pl_kernel_place *first = (struct pl_kernel_place *)places->data;

	if (!pl_kprobes_have_link(PL_ATTACH_KPROBE_SESSION) || !first->point.symbol->address)
		return pl_fail(error, PL_ERROR_UNSUPPORTED,
			       "%s needs Linux 6.10 with CONFIG_FPROBE, and the addresses in /proc/kallsyms\n"
			       "use an entry and a return probe",
			       request->probe->section);

	struct pl_site *site = pl_kprobe_site_add(request, resolver->functions, "session", request->function);
	const struct pl_kprobe_site *kprobe = site->data;

	pl_kprobe_site_use_multi(site);
	site->attr.attach_type = PL_ATTACH_KPROBE_SESSION;
	site->result = PL_SESSION_DECLINES;
	site->is_session = true;
	for (const struct pl_kernel_place *place = first; place < first + places->len; place++)
		g_array_append_val(kprobe->points, place->point);
	return true;
}

static bool is_syscall_wrapper(const char *name)
{
	const struct pl_arch_syscalls *syscalls = &pl_machine.syscalls;

	if (g_str_has_prefix(name, syscalls->prefix))
		return true;
	return syscalls->compat_prefix && g_str_has_prefix(name, syscalls->compat_prefix);
}

static void warn_of_arguments(const struct resolver *resolver, const GArray *places)
{
	const struct pl_kprobe_request *request = resolver->request;
	const struct pl_probe *probe = request->probe;
	bool takes_any =
		probe->argument_count || probe->reads_context || (request->section && request->section->argument_count);

	for (guint i = 0; i < places->len && (takes_any || !resolver->is_glob); i++) {
		const struct pl_kernel_place *place = &g_array_index(places, struct pl_kernel_place, i);
		const char *name = place->point.symbol->name;

		if (place->is_clone && place->is_entry && g_strcmp0(name, request->function)) {
			pl_note(resolver->env->notes,
				"probing %s, a copy that the compiler has changed: its arguments may have moved", name);
			return;
		}
		if (probe->argument_count && !request->is_return && place->is_entry && is_syscall_wrapper(name)) {
			pl_note(resolver->env->notes,
				"%s gets only a pointer to the saved registers; KPROBE(%s) gives the call's arguments",
				name, strstr(name, "sys_"));
			return;
		}
	}
}

static bool add_places(const struct resolver *resolver, const GArray *places, GError **error)
{
	enum pl_kprobe_style style = resolver->request->style;

	if (resolver->request->is_session)
		return add_session(resolver, places, error);
	if (resolver->is_glob && places->len > 1 && pl_kprobes_check(NULL) &&
	    (style == PL_KPROBE_MACRO || style == PL_KPROBE_REGISTERS))
		return add_together(resolver, places, error);
	for (guint i = 0; i < places->len; i++)
		if (!add_place(resolver, &g_array_index(places, struct pl_kernel_place, i), error))
			return false;
	return true;
}

static void drop_taken_places(struct pl_probe_env *env, const struct pl_probe *probe, GArray *places)
{
	for (guint i = places->len; i-- > 0;) {
		const struct pl_kprobe_point *point = &g_array_index(places, struct pl_kernel_place, i).point;

		if (!pl_list_takes_place(env, probe, "%p+%" PRIu64, (void *)point->symbol, (u64)point->offset))
			g_array_remove_index(places, i);
	}
}

static bool is_only_tail_called(const struct pl_probe *probe)
{
	return (!strcmp(probe->section, "kprobe") || !strcmp(probe->section, "kretprobe")) &&
	       pl_object_calls_helper(probe->script->object, BPF_FUNC_tail_call);
}

/* A user probe's program has the same type, and may be the caller. */
static void add_tail_call_target(struct pl_probe_env *env, struct pl_probe *probe)
{
	struct pl_site *site = pl_site_add(probe, &pl_attach_nowhere, "%s:%s", probe->section, probe->function);

	site->attr.type = BPF_PROG_TYPE_KPROBE;
	site->preemptible = env->preemption.is_on;
	site->reentrant = true;
	pl_note(env->notes,
		"%s names no place, so only a tail call can run it; to attach it, add the term prog:%s.at=FUNCTION",
		probe->function, probe->function);
}

static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	g_auto(pl_kprobe_request) request = { 0 };

	if (is_only_tail_called(probe)) {
		add_tail_call_target(env, probe);
		return true;
	}
	if (!pl_kprobe_request_parse(&request, env, probe, error))
		return false;
	if (pl_kprobe_is_system_call(&request) && probe->capture && probe->capture->role == PL_ROLE_RETURN)
		return pl_fail(error, PL_ERROR_USAGE, "%s is a system call; select it with -e %s", request.function,
			       request.function + strlen("sys_"));
	if (pl_kprobe_is_system_call(&request) && probe->capture)
		return pl_fail(error, PL_ERROR_USAGE,
			       "%s is a system call; record syscalls:sys_%s_%s, or use 'probelet trace'",
			       request.function, request.is_return ? "exit" : "enter",
			       request.function + strlen("sys_"));
	if (pl_kprobe_is_system_call(&request))
		return pl_kprobe_resolve_system_call(&request, env, error);

	struct resolver resolver = { &request, env, kernel_functions(env, error),
				     .is_glob = request.function && pl_name_is_glob(request.function) };
	g_autoptr(GArray) places =
		resolver.functions ? pl_kprobe_places(&request, resolver.functions, env->notes, error) : NULL;

	if (!places || (probe->capture && !pl_kprobe_keep_entries(&request, places, env->notes, error)))
		return false;
	if (probe->capture)
		pl_kprobe_keep_claimed(&request, env, places);
	drop_taken_places(env, probe, places);
	if (probe->is_listed && !places->len)
		return true;
	warn_of_arguments(&resolver, places);
	if (request.section) {
		if (!need_kprobes((struct pl_kernel_place *)places->data, 0, error))
			return false;
		return pl_kprobe_resolve_section(&request, env, resolver.functions, places, error);
	}
	if (!add_places(&resolver, places, error))
		return false;
	if (probe->capture)
		pl_kprobe_capture(&request, env, resolver.functions, places);
	return true;
}

const struct pl_probe_ops pl_probe_kprobe = { .claims = pl_kprobe_claims, .resolve = resolve };
