# The manual pages, the documents and the bash completion.
data = get_option('datadir')
install_data('completion.bash', rename: 'probelet', install_dir: data / 'bash-completion/completions')
install_data('../LICENSE', rename: 'copyright', install_dir: data / 'doc/probelet')
install_subdir('../docs', strip_directory: true, install_dir: data / 'doc/probelet')
install_subdir('../examples', install_dir: data / 'doc/probelet')

# A page takes its options from the program's --help, which a cross build cannot ask.
if meson.can_run_host_binaries()
	foreach path : run_command(glob, 'man/*.1.scd', check: true).stdout().split()
		custom_target(input: '..' / path, output: '@BASENAME@', capture: true,
			command: [find_program('../tools/manpage.py'), probelet, find_program('scdoc'), '@INPUT@'],
			install: true, install_dir: get_option('mandir') / 'man1')
	endforeach
	install_data('../man/probelet-data.1', install_dir: get_option('mandir') / 'man1')
endif

# The same objects, linked statically. The linker warns of each call for which glibc would load a module, and
# portable.c takes the place of those.
static_deps = [dependency('threads')]
# zlib goes first, because a newer libelf.a has a crc32() too, which clashes with zlib's once the linker has taken it.
foreach name : ['zlib', 'glib-2.0', 'libbpf', 'libdw', 'libelf', 'libtraceevent', 'libzstd', 'liblzma', 'capstone']
	static_deps += dependency(name, static: true, required: false, include_type: 'system')
endforeach
wrapped = []
foreach name : ['getpwnam', 'getpwuid', 'getpwnam_r', 'getpwuid_r', 'getgrouplist', 'iconv_open', 'dlopen']
	wrapped += '-Wl,--wrap=' + name
endforeach
executable('probelet-portable', 'portable.c', 'elfutils_192.c', build_by_default: false, dependencies: static_deps,
	objects: [probelet.extract_all_objects(recursive: false), core.extract_all_objects(recursive: false)],
	link_args: ['-static', '-s', '-liberty', '-lm', wrapped, '-Wl,--fatal-warnings',
		'-Wl,-Map=' + meson.current_build_dir() / 'probelet-portable.map'])
