/* probelet build: compiles a script ahead of time. */
#include "base/outfile.h"
#include "cli/options.h"
#include "compile/compile.h"
#include "spec/script_path.h"

struct settings {
	const char *text;
	const char *output;
	struct pl_compile_options compile;
};

static const struct pl_option options[] = {
	{ "event", 'e', "TEXT", "the script itself, in place of a file's name", pl_set_text,
	  offsetof(struct settings, text) },
	{ "output", 'o', "FILE", "where the object goes; the default is the script's name with .o, here", pl_set_text,
	  offsetof(struct settings, output) },
	{ "clang-path", 0, "PROGRAM", "the clang to compile with", pl_set_text,
	  offsetof(struct settings, compile.clang) },
	{ "clang-opt", 0, "OPTIONS", "further options for clang, such as -DNAME=1", pl_add_text,
	  offsetof(struct settings, compile.clang_options) },
	{ 0 },
};

static char *default_output(const char *script)
{
	g_autofree char *name = g_path_get_basename(pl_script_title(script));

	if (pl_script_is_source(name))
		name[strlen(name) - 2] = 0;
	return g_strconcat(name, ".o", NULL);
}

static bool build(const char *script, const struct settings *settings, GError **error)
{
	g_autofree char *path = settings->output ? g_strdup(settings->output) : default_output(script);

	if (pl_script_is_object(script))
		return pl_fail(error, PL_ERROR_USAGE, "%s is already compiled; 'probelet run' takes it as it is",
			       script);
	if (pl_is_same_file(script, path) || pl_script_is_source(path))
		return pl_fail(error, PL_ERROR_USAGE,
			       "-o %s names a source file; give the object a name that ends in .o", path);

	g_autoptr(GBytes) object = pl_script_compile(script, &settings->compile, error);
	g_autoptr(pl_outfile) file = object ? pl_outfile_open(path, 0644, PL_EXISTING_REPLACE, error) : NULL;

	if (!file)
		return false;
	pl_put(&file->out, g_bytes_get_data(object, NULL), g_bytes_get_size(object));
	return pl_outfile_publish(file, error);
}

static bool run(int argc, char **argv, struct pl_notes *notes, int *status, GError **error)
{
	struct settings settings = { .compile.notes = notes };
	const struct pl_option_group groups[] = { { "Options", options, &settings }, { 0 } };
	struct pl_arguments arguments;
	bool parsed = pl_options_parse(argc, argv, groups, true, &arguments, error);
	g_autoptr(GPtrArray) clang_options = settings.compile.clang_options;

	if (!parsed)
		return false;
	if (arguments.help) {
		pl_options_print_help(&pl_command_build, groups);
		return true;
	}
	if (!arguments.operand == !settings.text || *arguments.rest)
		return pl_fail(error, PL_ERROR_USAGE, "build takes one script: probelet build SCRIPT.c -o FILE.o");
	return build(arguments.operand ?: settings.text, &settings, error);
}

const struct pl_command pl_command_build = {
	.name = "build",
	.usage = "SCRIPT [-o FILE.o]",
	.summary = "Compile a script to an object that runs where there is no clang",
	.run = run,
};
