#include "routines/standalone.h"

#include "base/embedded.h"
#include "object/import.h"
#include "object/object.h"

static const struct pl_asm *import(struct pl_script *script, const char *name)
{
	const Elf64_Sym *symbol = pl_object_symbol(script->object, name);
	const struct pl_relocated code = {
		.name = name,
		.insns = pl_object_value(script->object, symbol),
		.count = symbol->st_size / sizeof(struct bpf_insn),
	};

	return pl_script_import(script, &code);
}

bool pl_standalone_open(struct pl_standalone *standalone, GError **error)
{
	const struct pl_embedded *file = pl_embedded_find("standalone.o");
	g_autoptr(GBytes) elf = g_bytes_new_static(file->data, file->size);

	standalone->script = pl_script_open("probelet's routines", elf, error);
	if (!standalone->script)
		return false;
#define PL_ROUTINE(name) standalone->name = import(standalone->script, #name);
#include "runtime/standalone.def"
#undef PL_ROUTINE
	return true;
}

void pl_standalone_clear(struct pl_standalone *standalone)
{
	g_clear_pointer(&standalone->script, pl_script_free);
}
