/* Command-line options as tables, parsed by getopt_long. The same tables give --help. */
#pragma once

#include "cli/command.h"

struct pl_option {
	const char *name;     /* NULL ends a table */
	char letter;	      /* 0 for none */
	const char *argument; /* its name in the help; NULL for a flag. In brackets, it is optional */
	const char *help;
	/* Gets the address @offset bytes into the group's settings. A failure's message is prefixed with the option. */
	bool (*set)(void *field, const char *argument, GError **error);
	size_t offset;
};

/*
 * The name of an entry that stands for every long option that the command lacks. It has no setter, and its field is
 * a GArray * of struct pl_loose_option, made at the first use.
 */
#define PL_ANY_OPTION "NAME"

struct pl_option_group {
	const char *title; /* NULL ends a list */
	const struct pl_option *options;
	void *settings;
};

bool pl_set_flag(void *field, const char *argument, GError **error);	/* bool */
bool pl_set_text(void *field, const char *argument, GError **error);	/* const char * */
bool pl_add_text(void *field, const char *argument, GError **error);	/* GPtrArray *, made at the first use */
bool pl_set_count(void *field, const char *argument, GError **error);	/* u64, at least 1 */
bool pl_set_size(void *field, const char *argument, GError **error);	/* u64, with K, M or G */
bool pl_set_seconds(void *field, const char *argument, GError **error); /* u64 nanoseconds, more than 0 */

struct pl_arguments {
	bool help; /* -h or --help was given */
	const char *operand;
	char **rest; /* the words after the options; ends with NULL */
};

/*
 * Options end at "--" or at the first plain word. With @takes_operand, one plain word may stand among them.
 * A long option may be cut to a prefix that no other has.
 */
bool pl_options_parse(int argc, char **argv, const struct pl_option_group *groups, bool takes_operand,
		      struct pl_arguments *arguments, GError **error);
void pl_options_print_help(const struct pl_command *command, const struct pl_option_group *groups);
