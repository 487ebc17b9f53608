/* Socket addresses. One may be shorter than its family's, and then shows only the members that it has. */
#include <arpa/inet.h>

#include "systrace/decoder.h"

void pl_write_ip_address(struct pl_decoder *decoder, const void *address, bool is_ipv6)
{
	char text[INET6_ADDRSTRLEN];

	pl_write_word(decoder, inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, address, text, sizeof(text)));
}

void pl_write_hardware_address(struct pl_decoder *decoder, struct pl_cursor bytes)
{
	pl_write_quote(decoder);
	for (const char *colon = ""; pl_cursor_left(&bytes); colon = ":") {
		pl_put_text(decoder->out, colon);
		pl_put_hex(decoder->out, pl_take_u8(&bytes), 2);
	}
	pl_write_quote(decoder);
}

static void write_internet(struct pl_decoder *decoder, struct pl_cursor bytes, bool is_ipv6)
{
	u16 port = ntohs(pl_take_u16(&bytes));

	if (bytes.overrun)
		return;
	if (is_ipv6)
		pl_take_u32(&bytes); /* the flow label */

	const void *address = pl_take(&bytes, is_ipv6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
	u32 scope = is_ipv6 ? pl_take_u32(&bytes) : 0;

	if (address) {
		pl_write_key(decoder, "addr");
		pl_write_ip_address(decoder, address, is_ipv6);
	}
	pl_put_unsigned(pl_write_key(decoder, "port"), port);
	if (scope)
		pl_put_unsigned(pl_write_key(decoder, "scope_id"), scope);
}

void pl_write_unix_name(struct pl_decoder *decoder, struct pl_cursor bytes)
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
	if (pl_cursor_left(&bytes) >= sizeof(u32))
		pl_put_unsigned(pl_write_key(decoder, "pid"), pl_take_u32(&bytes));
	if (pl_cursor_left(&bytes) >= sizeof(u32))
		pl_write_member(decoder, "groups", &pl_form_hex32, pl_take_u32(&bytes));
}

void pl_write_socket_address(struct pl_decoder *decoder, struct pl_part part)
{
	struct pl_cursor bytes = part.bytes;
	u16 family = pl_take_u16(&bytes);

	pl_write_open(decoder, '{');
	if (!bytes.overrun)
		pl_write_member(decoder, "family", &pl_form_family, family);
	if (family == AF_INET || family == AF_INET6) {
		write_internet(decoder, bytes, family == AF_INET6);
	} else if (family == AF_UNIX) {
		pl_write_unix_name(decoder, bytes);
	} else if (family == AF_NETLINK) {
		write_netlink(decoder, bytes);
	} else if (pl_cursor_left(&bytes)) {
		pl_write_key(decoder, "data");
		pl_write_string(decoder, bytes.at, pl_cursor_left(&bytes));
	}
	if (part.flags & PL_PART_CUT) {
		decoder->cut |= 1 << decoder->slot;
		pl_write_ellipsis(decoder);
	}
	pl_write_close(decoder, '}');
}
