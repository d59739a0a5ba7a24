# print-table.sh GREENCC BUILD_FOLDER
#
# Like the report after a link, the table never fails a build, and says why it is missing only when
# it is asked to.

[ "${GREENCC_REPORT:-}" != 0 ] || exit 0
[ "${GREENCC_VERBOSE:-}" = 1 ] || exec 2>/dev/null
"$1" estimate --by target "$2" || exit 0
