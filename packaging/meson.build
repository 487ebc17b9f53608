# The manual pages and the bash completion.
