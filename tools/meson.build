layered = []
foreach path : run_command(glob, 'src/**/*.[ch]', check: true).stdout().split()
	layered += files('..' / path)
endforeach
custom_target('layers', input: layered, output: 'layers.checked', build_by_default: true,
	command: [find_program('check_layers.py'), '@OUTPUT@', '@INPUT@'])
