/* Socket addresses. */
#include <arpa/inet.h>

#include "systrace/decoder.h"

static void write_internet(struct pl_decoder *decoder, struct pl_cursor bytes, int family)
{
	char text[INET6_ADDRSTRLEN];
	u16 port = ntohs(pl_take_u16(&bytes));

	if (family == AF_INET6)
		pl_take_u32(&bytes); /* the flow label */

	const void *address = pl_take(&bytes, family == AF_INET6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
	u32 scope = family == AF_INET6 ? pl_take_u32(&bytes) : 0;

	if (!address)
		return;
	pl_write_key(decoder, "addr");
	pl_write_word(decoder, inet_ntop(family, address, text, sizeof(text)));
	pl_put_unsigned(pl_write_key(decoder, "port"), port);
	if (scope)
		pl_put_unsigned(pl_write_key(decoder, "scope_id"), scope);
}

static void write_unix(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	size_t size = pl_cursor_left(&bytes);

	if (!size)
		return;
	pl_write_key(decoder, bytes.at[0] ? "path" : "abstract");
	if (bytes.at[0])
		pl_write_string(decoder, bytes.at, strnlen((const char *)bytes.at, size));
	else
		pl_write_string(decoder, bytes.at + 1, size - 1);
}

static void write_netlink(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	pl_take_u16(&bytes);
	pl_put_unsigned(pl_write_key(decoder, "pid"), pl_take_u32(&bytes));
	pl_write_key(decoder, "groups");
	pl_write_hex(decoder, pl_take_u32(&bytes));
}

void pl_write_socket_address(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	u16 family = pl_take_u16(&bytes);

	pl_write_open(decoder, '{');
	if (!bytes.overrun) {
		pl_write_key(decoder, "family");
		pl_write_constants(decoder, &pl_arg_constants[PL_ARG_FAMILY], family);
	}
	if (family == AF_INET || family == AF_INET6) {
		write_internet(decoder, bytes, family);
	} else if (family == AF_UNIX) {
		write_unix(decoder, bytes);
	} else if (family == AF_NETLINK) {
		write_netlink(decoder, bytes);
	} else if (pl_cursor_left(&bytes)) {
		pl_write_key(decoder, "data");
		pl_write_string(decoder, bytes.at, pl_cursor_left(&bytes));
	}
	pl_write_close(decoder, '}');
}
