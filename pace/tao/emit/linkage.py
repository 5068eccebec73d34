"""This module writes the C that tests at run time whether a function inlined from another file is the linked one.

The file that defines `f` gives it a hidden alias, whose name holds a digest of what `f` computes. A file that has
inlined `f` refers weakly to the alias with the digest of its own copy, and compares the two addresses.
"""


def digest_alias(function: str, digest: str) -> str:
    """Returns the definition of the alias, which goes at the end of the file that defines the function."""
    attributes = f'__alias__("{function}"), __visibility__("hidden")'
    return f"extern __typeof__({function}) {_alias_name(function, digest)} __attribute__(({attributes}));\n"


def linkage_test(test: str, function: str, digest: str) -> str:
    """Returns the definition of a function named `test`, which compares the function's address with its alias's.

    The `asm` keeps the native compiler from assuming that two names have two addresses.
    """
    alias = _alias_name(function, digest)
    return f"""\
extern __typeof__({function}) {alias} __attribute__((__weak__, __visibility__("hidden")));

/* Whether the function that was linked is the one that was inlined. */
static __inline__ int {test}(void)
{{
    __typeof__({function}) *{test}_as = {function}, *{test}_of = {alias};
    __asm__("" : "+r"({test}_as), "+r"({test}_of));
    return {test}_as == {test}_of;
}}

"""


def _alias_name(function: str, digest: str) -> str:
    return f"__pace_{function}_{digest}"
