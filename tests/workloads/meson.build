# Programs for the tests to trace. They take none of the project's flags, so a sanitizer never changes what they do.
# A line "/* build: FLAGS */" adds flags, and each "/* build NAME: FLAGS */" makes one more program from the file.
common = ['-std=gnu11', '-D_GNU_SOURCE', '-O1', '-g', '-fno-omit-frame-pointer', '-pthread', '-Wall', '-Werror']

foreach path : run_command(glob, 'tests/workloads/*.c', check: true).stdout().split()
	source = fs.name(path)
	variants = {fs.stem(source): []}
	foreach line : fs.read(source).split('\n')
		if line.startswith('/* build') and line.contains(':') and line.endswith('*/')
			head = line.split(':')[0]
			name = head == '/* build' ? fs.stem(source) : head.split()[2]
			variants += {name: line.replace(head + ':', '').replace('*/', '').split()}
		endif
	endforeach
	foreach name, flags : variants
		custom_target(input: source, output: '-shared' in flags ? name + '.so' : name, depfile: name + '.d',
			command: [cc.cmd_array(), common, '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@', flags],
			build_by_default: true)
	endforeach
endforeach
