/* Empty on purpose: the machine's own version holds assembly that is not BPF. */
