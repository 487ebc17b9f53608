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
