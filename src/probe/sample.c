#include "probe/sample.h"

#include <bpf/btf.h>

#include "filter/names.h"
#include "script/script.h"
#include "symbols/registers.h"

#define MACRO_KIND "sample_filter"

/* A member of the script's struct pl_sample that is no term of --filter, and the code that leaves it in r0. */
struct extra {
	const char *name;
	const char *described;
	u64 sample_bits; /* when there are any, it is in the sample's own memory */
	void (*load)(const struct pl_access_code *out);
};

struct member {
	char *name;
	u32 offset, size;
};

struct filter_site {
	const struct pl_event *event;
	const struct pl_access *access;
	const struct pl_gate *gate;
	u32 position;
	GArray *members; /* those that the script reads */
	s16 context_slot;
};

static void load_raw_size(const struct pl_access_code *out)
{
	pl_access_find_raw(out);
	pl_asm_mov(out->code, BPF_REG_0, PL_REG_RAW_SIZE);
}

static void load_raw(const struct pl_access_code *out)
{
	pl_access_find_raw(out);
	pl_asm_mov(out->code, BPF_REG_0, PL_REG_RAW);
}

static void load_pointer(const struct pl_access_code *out, const char *member)
{
	pl_access_read(out, PL_REG_SAMPLE_DATA, pl_access_offset(out->access->sample_data, member), sizeof(u64));
}

/* A call chain is its length and then its entries, as in a record. */
static void load_callchain_count(const struct pl_access_code *out)
{
	load_pointer(out, "callchain");
	pl_access_read(out, BPF_REG_0, 0, sizeof(u64));
}

static void load_callchain(const struct pl_access_code *out)
{
	load_pointer(out, "callchain");
	pl_asm_alu_imm(out->code, BPF_ADD, BPF_REG_0, sizeof(u64));
}

static void load_branch_count(const struct pl_access_code *out)
{
	load_pointer(out, "br_stack");
	pl_access_read(out, BPF_REG_0, pl_access_offset(out->access->branch_stack, "nr"), sizeof(u64));
}

static void load_branches(const struct pl_access_code *out)
{
	load_pointer(out, "br_stack");
	pl_asm_alu_imm(out->code, BPF_ADD, BPF_REG_0, (s32)pl_access_offset(out->access->branch_stack, "entries"));
}

/* The kernel's own context starts with the pointer to the registers. */
static void load_registers(const struct pl_access_code *out)
{
	pl_access_read(out, PL_REG_CONTEXT, 0, sizeof(u64));
}

static void load_user_registers(const struct pl_access_code *out)
{
	pl_asm_helper(out->code, BPF_FUNC_get_current_task_btf);
	pl_asm_mov(out->code, BPF_REG_1, BPF_REG_0);
	pl_asm_helper(out->code, BPF_FUNC_task_pt_regs);
}

static void load_user_stack(const struct pl_access_code *out)
{
	load_user_registers(out);
	pl_access_read(out, BPF_REG_0, pl_machine.registers[pl_machine.sp].offset, sizeof(u64));
}

static void load_count(const struct pl_access_code *out)
{
	s16 slot = pl_asm_alloc(out->code, sizeof(struct bpf_perf_event_value));

	pl_asm_mov(out->code, BPF_REG_1, PL_REG_CONTEXT);
	pl_asm_address(out->code, BPF_REG_2, PL_FP, slot);
	pl_asm_set(out->code, BPF_REG_3, sizeof(struct bpf_perf_event_value));
	pl_asm_helper(out->code, BPF_FUNC_perf_prog_read_value);
	pl_asm_load(out->code, sizeof(u64), BPF_REG_0, PL_FP, slot);
}

static const struct extra extras[] = {
	{ "raw_size", "the raw record", PERF_SAMPLE_RAW, load_raw_size },
	{ "pl_raw", "the raw record", PERF_SAMPLE_RAW, load_raw },
	{ "callchain_count", "the call chain", PERF_SAMPLE_CALLCHAIN, load_callchain_count },
	{ "pl_callchain", "the call chain", PERF_SAMPLE_CALLCHAIN, load_callchain },
	{ "branch_count", "the branch stack", PERF_SAMPLE_BRANCH_STACK, load_branch_count },
	{ "pl_branches", "the branch stack", PERF_SAMPLE_BRANCH_STACK, load_branches },
	{ "pl_regs", .load = load_registers },
	{ "pl_user_regs", .load = load_user_registers },
	{ "pl_user_stack", .load = load_user_stack },
	{ "count", .load = load_count },
};

static const struct extra *find_extra(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
		if (!strcmp(extras[i].name, name))
			return &extras[i];
	return NULL;
}

/* Stores a member in the struct whose address is at @base_slot. */
static void fill_member(const struct pl_access_code *out, const struct pl_event *event, const struct member *member,
			s16 base_slot)
{
	const struct extra *extra = find_extra(member->name);
	struct pl_meaning meaning = pl_meaning_of(member->name, event, PL_FILTER_LIVE);
	struct pl_asm *code = out->code;

	if (extra) {
		extra->load(out);
	} else if (meaning.kind == PL_MEANS_ATTR) {
		pl_asm_set(code, BPF_REG_0, meaning.attr_value);
	} else if (meaning.datum.kind == PL_DATUM_TERM) {
		pl_access_term(out, meaning.datum.term);
	} else {
		pl_asm_load(code, sizeof(u64), BPF_REG_1, PL_FP, base_slot);
		pl_asm_alu_imm(code, BPF_ADD, BPF_REG_1, (s32)member->offset);
		pl_asm_set(code, BPF_REG_2, member->size);
		pl_asm_helper(code, BPF_FUNC_get_current_comm);
		return;
	}
	pl_asm_load(code, sizeof(u64), BPF_REG_1, PL_FP, base_slot);
	pl_asm_store(code, member->size, BPF_REG_1, (s16)member->offset, BPF_REG_0);
}

static void keep_context(struct filter_site *filter, struct pl_asm *code)
{
	filter->context_slot = pl_asm_alloc(code, sizeof(u64));
	pl_asm_store(code, sizeof(u64), PL_FP, filter->context_slot, PL_REG_CONTEXT);
}

static void fetch_sample(struct pl_site *site, struct pl_asm *code)
{
	struct filter_site *filter = site->data;
	struct pl_access_code out = pl_access_code_of(filter->access, code);
	s16 base_slot = pl_asm_alloc(code, sizeof(u64));

	keep_context(filter, code);
	pl_asm_store(code, sizeof(u64), PL_FP, base_slot, BPF_REG_8);
	pl_access_find_sample(&out);
	for (guint i = 0; i < filter->members->len; i++)
		fill_member(&out, filter->event, &g_array_index(filter->members, struct member, i), base_slot);
	pl_asm_mov(code, BPF_REG_1, PL_REG_CONTEXT);
	pl_asm_load(code, sizeof(u64), BPF_REG_2, PL_FP, base_slot);
}

static void fetch_context(struct pl_site *site, struct pl_asm *code)
{
	keep_context(site->data, code);
	pl_asm_mov(code, BPF_REG_1, PL_REG_CONTEXT);
}

/*
 * For a program that declares its context as the kernel's own struct. Given the real one, it would read saved
 * registers where it expects pointers. Without the cast it gets a copy, whose pointers only helpers can follow.
 */
static void fetch_kernel_context(struct pl_site *site, struct pl_asm *code)
{
	const struct pl_access *access = ((struct filter_site *)site->data)->access;

	fetch_context(site, code);
	if (access->cast_function) {
		pl_asm_kfunc(code, access->cast_function);
		pl_asm_mov(code, BPF_REG_1, BPF_REG_0);
		return;
	}

	s16 copy = pl_asm_alloc(code, access->context->size);

	pl_asm_address(code, BPF_REG_1, PL_FP, copy);
	pl_asm_set(code, BPF_REG_2, access->context->size);
	pl_asm_mov(code, BPF_REG_3, PL_REG_CONTEXT);
	pl_asm_helper(code, BPF_FUNC_probe_read_kernel);
	pl_asm_address(code, BPF_REG_1, PL_FP, copy);
}

static void finish(struct pl_site *site, struct pl_asm *code)
{
	const struct filter_site *filter = site->data;

	pl_asm_extend(code, BPF_REG_0, 32, false);
	pl_asm_load(code, sizeof(u64), PL_REG_CONTEXT, PL_FP, filter->context_slot);
	pl_gate_generate_verdict(filter->gate, code, filter->position);
}

/* What @id is, or points to, without typedefs and qualifiers. */
static const struct btf_type *plain_type(const struct btf *btf, u32 id)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, id));

	return type && btf_is_ptr(type) ? btf__type_by_id(btf, btf__resolve_type(btf, type->type)) : type;
}

static bool takes_kernel_context(const struct pl_probe *probe)
{
	s32 id = probe->btf ? btf__find_by_name_kind(probe->btf, probe->function, BTF_KIND_FUNC) : -1;
	const struct btf_type *prototype =
		id > 0 ? plain_type(probe->btf, btf__type_by_id(probe->btf, id)->type) : NULL;

	if (!prototype || !btf_is_func_proto(prototype) || !btf_vlen(prototype))
		return false;

	const struct btf_type *context = plain_type(probe->btf, btf_params(prototype)->type);

	return context &&
	       g_str_has_prefix(btf__name_by_offset(probe->btf, context->name_off), "bpf_perf_event_data_kern");
}

/* Appends the used members of @type, which stands at @offset, as --filter would name them. */
static void find_members(const struct pl_probe *probe, const struct btf_type *type, u32 offset, const char *prefix,
			 GArray *members)
{
	for (u32 i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *field = &btf_members(type)[i];
		const char *name = btf__name_by_offset(probe->btf, field->name_off);
		g_autofree char *key = g_strjoin(".", btf__name_by_offset(probe->btf, type->name_off), name, NULL);
		struct member member = { NULL, offset + btf_member_bit_offset(type, i) / 8,
					 btf__resolve_size(probe->btf, field->type) };

		if (!*prefix && !strcmp(name, "attr")) {
			find_members(probe, plain_type(probe->btf, field->type), member.offset, "attr.", members);
		} else if (g_hash_table_contains(probe->script->used_fields, key)) {
			member.name = g_strconcat(prefix, name, NULL);
			g_array_append_val(members, member);
		}
	}
}

static bool require_member(const struct pl_probe *probe, const char *name, struct pl_event *event,
			   const struct pl_access *access, GError **error)
{
	const struct extra *extra = find_extra(name);
	struct pl_meaning meaning = pl_meaning_of(name, event, PL_FILTER_LIVE);
	g_autofree char *spelt = g_strconcat("sample->", name, NULL);
	const char *obstacle = NULL;

	if (!extra && meaning.kind == PL_MEANS_NOTHING)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s reads %s, which needs a newer probelet", probe->script_path,
			       spelt);
	if (extra ? extra->sample_bits != 0 : meaning.datum.term != NULL)
		obstacle = pl_access_obstacle(access, meaning.datum.term);
	if (obstacle)
		return pl_fail(error, PL_ERROR_UNSUPPORTED, "%s cannot read %s here, because %s%s", probe->script_path,
			       extra ? extra->described : spelt, obstacle,
			       extra ? "" : "; a --filter expression can test it");
	pl_attr_require(&event->attr, extra ? extra->sample_bits : meaning.sample_bits);
	if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK && !event->attr.branch_sample_type)
		event->attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	return true;
}

static bool set_up_macro(struct pl_site *site, struct pl_event *event, GError **error)
{
	const struct pl_probe *probe = site->probe;
	struct filter_site *filter = site->data;
	s32 id = probe->btf ? btf__find_by_name_kind(probe->btf, "pl_sample", BTF_KIND_STRUCT) : -1;

	if (id <= 0)
		return pl_fail(error, PL_ERROR_SCRIPT, "%s has lost its BTF; make it again with probelet build",
			       probe->script_path);
	site->fetch = fetch_sample;
	site->scratch_size = plain_type(probe->btf, id)->size;
	find_members(probe, plain_type(probe->btf, id), 0, "", filter->members);
	for (guint i = 0; i < filter->members->len; i++)
		if (!require_member(probe, g_array_index(filter->members, struct member, i).name, event, filter->access,
				    error))
			return false;
	return true;
}

static void clear_member(void *member)
{
	g_free(((struct member *)member)->name);
}

static void free_filter_site(void *data)
{
	struct filter_site *filter = data;

	g_array_unref(filter->members);
	g_free(filter);
}

bool pl_sample_site_add(struct pl_probe *probe, struct pl_event *event, const struct pl_access *access,
			struct pl_gate *gate, GError **error)
{
	struct pl_site *site =
		pl_site_add(probe, "filter:%s:%s", probe->kind ? probe->target : probe->function, event->name);
	struct filter_site *filter = g_new0(struct filter_site, 1);

	*filter = (struct filter_site){ event, access, gate,
					.members = g_array_new(FALSE, FALSE, sizeof(struct member)) };
	g_array_set_clear_func(filter->members, clear_member);
	site->data = filter;
	site->free_data = free_filter_site;
	site->type = BPF_PROG_TYPE_PERF_EVENT;
	site->check = PL_CHECK_NONE;
	site->unattached = true;
	site->finish = finish;
	if (!pl_gate_add(gate, &site->program_fd, &filter->position, error))
		return false;
	if (probe->kind)
		return set_up_macro(site, event, error);
	site->fakes_context = access->context && takes_kernel_context(probe);
	site->fetch = site->fakes_context ? fetch_kernel_context : fetch_context;
	return true;
}

bool pl_probe_is_sample_filter(const struct pl_probe *probe)
{
	return pl_probe_is(probe, MACRO_KIND) || pl_probe_section_target(probe, "perf_event");
}

/* Its sites come from pl_sample_site_add(), as the events do. */
static bool resolve(struct pl_probe_env *env, struct pl_probe *probe, GError **error)
{
	return true;
}

const struct pl_probe_ops pl_probe_sample = { .claims = pl_probe_is_sample_filter, .resolve = resolve };
