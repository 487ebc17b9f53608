/* The headers of the netlink messages in a buffer. Their attributes are left out. */
#include <sys/socket.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "systrace/decoder.h"

static const struct pl_form *types_of(u16 protocol, u16 type)
{
	if (type >= NLMSG_MIN_TYPE && protocol == NETLINK_ROUTE)
		return &pl_form_route_types;
	if (type >= NLMSG_MIN_TYPE && protocol == NETLINK_SOCK_DIAG)
		return &pl_form_sock_diag_types;
	return &pl_form_netlink_types;
}

static const struct pl_form *flags_of(u16 protocol, u16 type)
{
	/* The types of rtnetlink come in fours. */
	static const struct pl_form *const by_verb[] = { &pl_form_netlink_new_flags, &pl_form_netlink_delete_flags,
							 &pl_form_netlink_get_flags, &pl_form_netlink_flags };

	if (type < NLMSG_MIN_TYPE)
		return type == NLMSG_ERROR || type == NLMSG_DONE ? &pl_form_netlink_ack_flags : &pl_form_netlink_flags;
	if (protocol == NETLINK_ROUTE)
		return by_verb[type % G_N_ELEMENTS(by_verb)];
	return protocol == NETLINK_SOCK_DIAG ? &pl_form_netlink_get_flags : &pl_form_netlink_flags;
}

/* The struct that starts a message's @data, of @size bytes in all, or NULL. */
static const struct pl_form *form_of(const struct pl_decoder *decoder, const struct nlmsghdr *header,
				     struct pl_cursor data, u32 size)
{
	const struct pl_form *types = types_of(decoder->netlink.protocol, header->nlmsg_type);
	const struct pl_form *form = pl_constant_form(types->constants->values, header->nlmsg_type);

	if (types == &pl_form_route_types && form && size < pl_form_size(form, decoder->abi))
		return &pl_form_rtgenmsg;
	if (types != &pl_form_sock_diag_types || header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return form;
	form = header->nlmsg_flags & NLM_F_REQUEST ? &pl_form_diag_requests : &pl_form_diag_answers;
	return pl_constant_form(form->constants->values, pl_take_u8(&data));
}

static void write_data(struct pl_decoder *decoder, const struct pl_form *form, struct pl_part data, u32 size)
{
	pl_write_key(decoder, "data");
	if (!form) {
		pl_shorten_part(&data, decoder->netlink.preview);
		return pl_write_form(decoder, &pl_form_option, data);
	}
	pl_write_form(decoder, form, data);
	if (size > NLMSG_ALIGN(pl_form_size(form, decoder->abi))) {
		decoder->cut |= 1 << decoder->slot;
		pl_write_ellipsis(decoder);
	}
}

static bool starts_with_header(struct pl_cursor bytes)
{
	return pl_cursor_left(&bytes) >= sizeof(struct nlmsghdr) && pl_take_u32(&bytes) >= sizeof(struct nlmsghdr);
}

static void write_message(struct pl_decoder *decoder, struct pl_cursor *bytes)
{
	u16 protocol = decoder->netlink.protocol;
	struct nlmsghdr header;

	memcpy(&header, pl_take(bytes, sizeof(header)), sizeof(header));
	pl_write_open(decoder, '{');
	pl_put_unsigned(pl_write_key(decoder, "nlmsg_len"), header.nlmsg_len);
	pl_write_member(decoder, "nlmsg_type", types_of(protocol, header.nlmsg_type), header.nlmsg_type);
	pl_write_member(decoder, "nlmsg_flags", flags_of(protocol, header.nlmsg_type), header.nlmsg_flags);
	pl_put_unsigned(pl_write_key(decoder, "nlmsg_seq"), header.nlmsg_seq);
	pl_put_unsigned(pl_write_key(decoder, "nlmsg_pid"), header.nlmsg_pid);

	u32 size = header.nlmsg_len - sizeof(header);
	struct pl_part data = { .exists = true, .flags = size > pl_cursor_left(bytes) ? PL_PART_CUT : 0 };

	data.bytes = pl_take_part(bytes, MIN(size, pl_cursor_left(bytes)));
	pl_take(bytes, -size % NLMSG_ALIGNTO);
	if (size)
		write_data(decoder, form_of(decoder, &header, data.bytes, size), data, size);
	pl_write_close(decoder, '}');
}

void pl_write_payload(struct pl_decoder *decoder, struct pl_part part, bool is_start)
{
	if (!(decoder->present & 1 << PL_TRACE_NETLINK_SLOT))
		return pl_write_captured(decoder, &part);

	/* The events of devices are lines of text. */
	bool has_headers = is_start && pl_part_is_readable(&part) && starts_with_header(part.bytes) &&
			   decoder->netlink.protocol != NETLINK_KOBJECT_UEVENT;

	if (!has_headers || !pl_may_decode_more(decoder)) {
		pl_shorten_part(&part, decoder->netlink.preview);
		return pl_write_captured(decoder, &part);
	}
	pl_write_open(decoder, '[');
	while (starts_with_header(part.bytes)) {
		pl_write_next(decoder);
		write_message(decoder, &part.bytes);
	}
	pl_write_end_of_list(decoder, part.flags | (pl_cursor_left(&part.bytes) ? PL_PART_CUT : 0));
}
