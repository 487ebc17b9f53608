#include "cli/terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/fd.h"

/* The alternate screen, no cursor, and no wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define STANDARD_STREAMS 3

/* Signal handlers use this, so it is global. */
static struct {
	volatile sig_atomic_t is_taken, is_shown, has_keys, was_wiped;
	pid_t owner;		     /* the forked command has these handlers for a moment */
	int saved[STANDARD_STREAMS]; /* each stream that was replaced, or -1 */
	int held;
	struct termios modes;
} terminal;

static int terminal_fd(void)
{
	return terminal.saved[STDOUT_FILENO];
}

static void write_all(const char *text, size_t length)
{
	while (length) {
		ssize_t written = TEMP_FAILURE_RETRY(write(terminal_fd(), text, length));

		if (written <= 0)
			return;
		text += written;
		length -= written;
	}
}

static bool is_in_foreground(void)
{
	return tcgetpgrp(terminal_fd()) == getpgrp();
}

static void show(void)
{
	/* A job in the background would be stopped for changing the modes, or for reading. */
	if (is_in_foreground() && !tcgetattr(terminal_fd(), &terminal.modes)) {
		struct termios modes = terminal.modes;

		modes.c_lflag &= ~(ICANON | ECHO);
		modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
		terminal.has_keys = true;
		tcsetattr(terminal_fd(), TCSANOW, &modes);
	}
	if (!terminal.is_shown)
		write_all(ENTER, strlen(ENTER));
	terminal.is_shown = terminal.was_wiped = true;
}

static void hide(void)
{
	if (terminal.is_shown)
		write_all(LEAVE, strlen(LEAVE));
	if (terminal.has_keys)
		tcsetattr(terminal_fd(), TCSANOW, &terminal.modes);
	terminal.is_shown = terminal.has_keys = false;
}

static void print_held(void)
{
	char text[4096];
	ssize_t length;

	for (off_t at = 0; (length = pread(terminal.held, text, sizeof(text), at)) > 0; at += length)
		write_all(text, length);
}

void pl_terminal_give_back(void)
{
	if (!terminal.is_taken || getpid() != terminal.owner)
		return;
	hide();
	terminal.is_taken = false;
	print_held();
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		if (terminal.saved[fd] >= 0)
			dup2(terminal.saved[fd], fd);
		pl_close(&terminal.saved[fd]);
	}
	pl_close(&terminal.held);
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };

	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
}

static void on_fatal_signal(int number)
{
	pl_terminal_give_back();
	signal(number, SIG_DFL);
	raise(number);
}

static void on_suspension(int number)
{
	int errnum = errno;
	bool had_keys = terminal.has_keys;
	sigset_t only;

	if (terminal.is_taken)
		hide();
	signal(number, SIG_DFL);
	raise(number);
	sigemptyset(&only);
	sigaddset(&only, number);
	/* probelet stops here, until it is continued. */
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	handle(number, on_suspension);
	/* After the shell's bg, the view stays away until fg. */
	if (terminal.is_taken && (is_in_foreground() || !had_keys))
		show();
	errno = errnum;
}

/* A signal that is ignored does no harm, and one that has a handler ends the run in order. */
static void catch_signals(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++) {
		if (sigaction(number, NULL, &action) || action.sa_handler != SIG_DFL)
			continue;
		if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
			handle(number, on_suspension);
		else if (number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH)
			handle(number, on_fatal_signal);
	}
}

bool pl_terminal_is_usable(void)
{
	return isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool pl_terminal_take(GError **error)
{
	pl_autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	terminal.held = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600);
	if (terminal.held < 0)
		return pl_fail(error, PL_ERROR_SYSTEM,
			       "cannot make a file in %s, to hold other output while the view is up: %s\n"
			       "set TMPDIR to another folder",
			       g_get_tmp_dir(), g_strerror(errno));
	for (int fd = 0; fd < STANDARD_STREAMS; fd++) {
		terminal.saved[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_STREAMS) : -1;
		if (terminal.saved[fd] >= 0)
			dup2(fd == STDIN_FILENO ? nothing : terminal.held, fd);
	}
	terminal.owner = getpid();
	terminal.is_taken = true;
	catch_signals();
	show();
	return true;
}

struct pl_terminal_size pl_terminal_size(void)
{
	struct winsize size = { 0 };

	/* A serial line has no size. */
	ioctl(terminal_fd(), TIOCGWINSZ, &size);
	return (struct pl_terminal_size){ size.ws_row ?: 24, size.ws_col ?: 80 };
}

void pl_terminal_write(const struct pl_buffer *text)
{
	if (terminal.is_shown)
		write_all(text->data, text->length);
}

bool pl_terminal_was_wiped(void)
{
	/* A shell sends no signal when it brings a running job to the foreground. */
	if (terminal.is_taken && !terminal.has_keys && is_in_foreground())
		show();
	return __atomic_exchange_n(&terminal.was_wiped, false, __ATOMIC_SEQ_CST);
}

bool pl_terminal_got_key(char key)
{
	char typed[64];
	ssize_t count = terminal.has_keys ? read(terminal_fd(), typed, sizeof(typed)) : 0;

	return count > 0 && memchr(typed, key, count);
}

void pl_terminal_put_held(struct pl_buffer *out, size_t size)
{
	struct stat status;

	if (fstat(terminal.held, &status))
		return;

	ssize_t length = pread(terminal.held, pl_buffer_reserve(out, size), size, MAX(status.st_size - (off_t)size, 0));

	out->length += MAX(length, 0);
}
