#include "stream/stack_kernel.h"

#include <sys/utsname.h>

#include "base/kernel_files.h"
#include "symbols/build_id.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_text.h"

#define KERNEL "[kernel.kallsyms]"
#define FUNCTION_PADDING 64

bool pl_host_is_this_one(const struct pl_host *host)
{
	struct utsname system;

	uname(&system);
	return g_strcmp0(host->name, system.nodename) == 0 && g_strcmp0(host->release, system.release) == 0;
}

static bool is_same_boot(const struct pl_host *host)
{
	if (host->is_live)
		return true;

	g_autofree char *id = pl_kernel_file_read("/proc/sys/kernel/random/boot_id", NULL);

	return host->boot_id && id && strncmp(host->boot_id, id, strcspn(id, "\n")) == 0;
}

/* Its path is KERNEL followed by a symbol's name, and its offset is where that symbol was. */
static const struct pl_mapping *kernel_mapping(const struct pl_tasks *tasks)
{
	const struct pl_mapping *mapping = pl_tasks_mapping_after(tasks, PL_KERNEL_PID, 0);

	while (mapping && !g_str_has_prefix(mapping->file->path, KERNEL))
		mapping = pl_tasks_mapping_after(tasks, PL_KERNEL_PID, mapping->end);
	return mapping;
}

static u64 reference_address(const struct pl_mapping *kernel)
{
	return pl_kallsyms_address(kernel->file->path + strlen(KERNEL));
}

bool pl_kernel_is_recorded_build(const struct pl_catalog *catalog, const struct pl_tasks *tasks)
{
	const struct pl_mapping *kernel = kernel_mapping(tasks);
	const struct pl_build_id *recorded = kernel && kernel->file->build_id.size
						     ? &kernel->file->build_id
						     : g_hash_table_lookup(catalog->build_ids, KERNEL);
	struct pl_build_id running;

	if (is_same_boot(&catalog->host))
		return true;
	if (recorded)
		return pl_build_id_of_kernel(&running) && pl_build_id_equal(recorded, &running);
	return pl_host_is_this_one(&catalog->host) && (!kernel || kernel->offset == reference_address(kernel));
}

static void read_symbols(struct pl_kernel_names *names)
{
	g_autoptr(GError) error = NULL;

	names->may_read_symbols = false;
	names->symbols = pl_kallsyms_load(&error);
	if (error)
		pl_note(names->notes, "%s", error->message);
}

static void load(struct pl_kernel_names *names)
{
	const struct pl_mapping *kernel = kernel_mapping(names->tasks);

	names->is_loaded = true;
	names->is_same_boot = is_same_boot(&names->catalog->host);
	names->modules = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (!pl_kernel_is_recorded_build(names->catalog, names->tasks)) {
		pl_note(names->notes, "this is not the kernel that was recorded, so kernel addresses have no symbols");
		return;
	}

	u64 start = pl_kallsyms_address("_stext");

	if (!start) {
		pl_note(names->notes,
			"the kernel hides its addresses from this user (kernel.kptr_restrict), so they have no symbols; root sees them");
		return;
	}
	if (!names->is_same_boot) {
		u64 reference = kernel ? reference_address(kernel) : 0;

		if (!reference || !kernel->offset) {
			pl_note(names->notes,
				"the recording does not say where the kernel was loaded, so kernel addresses have no symbols");
			return;
		}
		names->shift = reference - kernel->offset;
	}
	names->text = pl_kernel_text_load(start);
	names->may_read_symbols = true;
	if (names->text)
		return;
	read_symbols(names);
	if (names->symbols)
		pl_kernel_text_store(names->symbols, start);
}

/* A mapping calls a module "[NAME]" or "/lib/modules/.../NAME.ko.xz", where '-' stands for '_'. */
static bool maps_module(const struct pl_mapping *mapping, const char *module)
{
	const char *name = (strrchr(mapping->file->path, '/') ?: mapping->file->path) + !!mapping->file->path[0];

	for (; *module; module++, name++)
		if (*module != (*name == '-' ? '_' : *name))
			return false;
	return *name == '.' || *name == ']';
}

static const char *module_at(const struct pl_kernel_names *names, u64 address)
{
	const struct pl_symbol *symbol = pl_symbol_table_at(names->symbols, address);

	return symbol ? symbol->module : NULL;
}

static bool is_module_in_place(const struct pl_kernel_names *names, const struct pl_mapping *mapping,
			       const char *module)
{
	/* BPF programs come and go, and their addresses are used again at once. */
	if (strcmp(module, "bpf") == 0)
		return names->catalog->host.is_live;
	if (names->is_same_boot)
		return true;
	return mapping && maps_module(mapping, module) &&
	       module_at(names, mapping->start + FUNCTION_PADDING) == module &&
	       module_at(names, mapping->start - 1) != module;
}

static const char *module_label(struct pl_kernel_names *names, const char *module)
{
	char *label = g_hash_table_lookup(names->modules, module);

	if (!label) {
		label = g_strdup_printf("[%s]", module);
		g_hash_table_insert(names->modules, (void *)module, label);
	}
	return label;
}

void pl_kernel_names_resolve(struct pl_kernel_names *names, u64 address, struct pl_frame *frame)
{
	const struct pl_mapping *mapping = pl_tasks_find_mapping(names->tasks, PL_KERNEL_PID, address);
	bool in_module = mapping && !g_str_has_prefix(mapping->file->path, KERNEL);

	if (!names->is_loaded)
		load(names);
	frame->is_kernel = true;
	frame->dso = in_module ? mapping->file->path : KERNEL;
	address += in_module ? 0 : names->shift;
	frame->symbol = names->text && !in_module ? pl_kernel_text_at(names->text, address, &frame->offset) : NULL;
	if (frame->symbol)
		return;
	if (names->may_read_symbols)
		read_symbols(names);

	const struct pl_symbol *symbol = names->symbols ? pl_symbol_table_at(names->symbols, address) : NULL;

	if (!symbol || (symbol->module ? !is_module_in_place(names, mapping, symbol->module) : in_module))
		return;
	frame->symbol = pl_symbol_readable(names->symbols, symbol);
	frame->offset = address - symbol->address;
	if (symbol->module)
		frame->dso = module_label(names, symbol->module);
}

void pl_kernel_names_clear(struct pl_kernel_names *names)
{
	g_clear_pointer(&names->text, pl_kernel_text_free);
	g_clear_pointer(&names->symbols, pl_symbol_table_free);
	g_clear_pointer(&names->modules, g_hash_table_unref);
}
