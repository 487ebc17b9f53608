/* The socket behind a descriptor: its protocol and its two ends. */
#include <arpa/inet.h>

#include "base/escape.h"
#include "systrace/decoder.h"

struct socket {
	u64 inode;
	const char *protocol; /* untrusted */
	struct pl_trace_socket state;
};

static bool take_socket(struct socket *socket, struct pl_part part)
{
	if (!(part.flags & PL_PART_PSEUDO))
		return false;
	pl_take_u64(&part.bytes);
	socket->inode = pl_take_u64(&part.bytes);
	socket->protocol = pl_take_string(&part.bytes);

	const void *state = pl_take(&part.bytes, sizeof(socket->state));

	if (state)
		memcpy(&socket->state, state, sizeof(socket->state));
	return state;
}

static bool is_internet(const struct socket *socket)
{
	return socket->state.family == AF_INET || socket->state.family == AF_INET6;
}

static bool exists(const struct pl_trace_socket_end *end)
{
	static const struct pl_trace_socket_end none;

	return memcmp(end, &none, sizeof(none));
}

static struct pl_cursor unix_name(const struct pl_trace_socket_end *end)
{
	return pl_cursor_over(end->address, MIN(end->size, sizeof(end->address)));
}

static void put_end(struct pl_decoder *decoder, const struct socket *socket, const struct pl_trace_socket_end *end)
{
	struct pl_buffer *out = decoder->out;
	struct pl_cursor name = unix_name(end);
	bool is_ipv6 = socket->state.family == AF_INET6;

	if (is_internet(socket)) {
		pl_put_text(out, is_ipv6 ? "[" : "");
		pl_write_ip_address(decoder, end->address, is_ipv6);
		pl_put_text(out, is_ipv6 ? "]:" : ":");
	}
	if (end->id || !pl_cursor_left(&name))
		pl_put_unsigned(out, end->id);
	if (!pl_cursor_left(&name))
		return;
	pl_put_text(out, end->id ? "," : "");
	if (name.at[0]) {
		pl_put_quoted(out, name.at, strnlen((const char *)name.at, pl_cursor_left(&name)));
	} else {
		pl_put_char(out, '@');
		pl_put_quoted(out, name.at + 1, pl_cursor_left(&name) - 1);
	}
}

static void put_text(struct pl_decoder *decoder, const struct socket *socket)
{
	struct pl_buffer *out = decoder->out;

	pl_put_escaped(out, socket->protocol, strlen(socket->protocol));
	pl_put_text(out, ":[");
	if (socket->state.family == AF_NETLINK) {
		pl_write_constants(decoder, &pl_netlink_protocols, socket->state.protocol);
		pl_put_char(out, ':');
	}
	if (exists(&socket->state.local) || socket->state.family == AF_NETLINK)
		put_end(decoder, socket, &socket->state.local);
	else
		pl_put_unsigned(out, socket->inode);
	if (exists(&socket->state.peer)) {
		pl_put_text(out, "->");
		put_end(decoder, socket, &socket->state.peer);
	}
	pl_put_char(out, ']');
}

static void write_json_end(struct pl_decoder *decoder, const char *key, const struct socket *socket,
			   const struct pl_trace_socket_end *end)
{
	if (!exists(end))
		return;
	pl_write_key(decoder, key);
	pl_write_open(decoder, '{');
	if (is_internet(socket)) {
		pl_write_key(decoder, "addr");
		pl_write_ip_address(decoder, end->address, socket->state.family == AF_INET6);
		pl_put_unsigned(pl_write_key(decoder, "port"), end->id);
	} else if (end->id) {
		pl_put_unsigned(pl_write_key(decoder, socket->state.family == AF_UNIX ? "inode" : "pid"), end->id);
	}
	pl_write_unix_name(decoder, unix_name(end));
	pl_write_close(decoder, '}');
}

static void write_json(struct pl_decoder *decoder, const struct socket *socket)
{
	pl_write_open(decoder, '{');
	pl_write_key(decoder, "protocol");
	pl_write_string(decoder, socket->protocol, strlen(socket->protocol));
	pl_put_unsigned(pl_write_key(decoder, "inode"), socket->inode);
	if (socket->state.family == AF_NETLINK) {
		pl_write_key(decoder, "netlink");
		pl_write_constants(decoder, &pl_netlink_protocols, socket->state.protocol);
	}
	write_json_end(decoder, "local", socket, &socket->state.local);
	write_json_end(decoder, "peer", socket, &socket->state.peer);
	pl_write_close(decoder, '}');
}

bool pl_is_socket(const struct pl_part *part)
{
	struct socket socket;

	return take_socket(&socket, *part);
}

void pl_write_socket(struct pl_decoder *decoder, const struct pl_part *part)
{
	struct socket socket;

	if (!take_socket(&socket, *part))
		return;
	if (decoder->as_json)
		write_json(decoder, &socket);
	else
		put_text(decoder, &socket);
}
