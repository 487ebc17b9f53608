/*
 * The static libraries of elfutils 0.192, which Debian 13 has, call these wrappers around <search.h> and do not hold
 * them. A tree's root is the first member of its struct. No two of probelet's threads share a tree, so they take no
 * lock.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192

void *eu_tsearch(const void *key, void **root, __compar_fn_t compare);
void *eu_tfind(const void *key, void **root, __compar_fn_t compare);
void *eu_tdelete(const void *key, void **root, __compar_fn_t compare);
void eu_tdestroy(void **root, __free_fn_t free_node);
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, __free_fn_t free_node);

void *eu_tsearch(const void *key, void **root, __compar_fn_t compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, __compar_fn_t compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, __compar_fn_t compare)
{
	return tdelete(key, root, compare);
}

void eu_tdestroy(void **root, __free_fn_t free_node)
{
	tdestroy(*root, free_node);
	*root = NULL;
}

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, __free_fn_t free_node)
{
	eu_tdestroy(root, free_node);
}

#endif
