#include "arch/operand.h"

#include "arch/arch.h"

bool pl_operand_take_character(struct pl_operand_parser *parser, char wanted)
{
	parser->text += strspn(parser->text, " ");
	if (*parser->text != wanted)
		return false;
	parser->text++;
	return true;
}

bool pl_operand_take_number(struct pl_operand_parser *parser, s64 *number)
{
	char *end;

	*number = (s64)g_ascii_strtoull(parser->text, &end, 0);
	if (end == parser->text)
		return false;
	parser->text = end;
	return true;
}

bool pl_operand_take_register(struct pl_operand_parser *parser, int *number)
{
	const char *name = parser->text + strspn(parser->text, " %");
	size_t length = strspn(name, G_CSET_a_2_z G_CSET_DIGITS);
	int found = length ? pl_register_by_name(name, length) : -1;

	if (found < 0)
		return false;
	*number = found;
	parser->text = name + length;
	return true;
}
