package clickhouse

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	ch "github.com/ClickHouse/clickhouse-go/v2"
)

// codeInText finds an exception's code in its text, which may be all that arrives over HTTP.
var codeInText = regexp.MustCompile(`Code: (\d+)\.`)

// codeOf returns the server's code for an error, or 0.
func codeOf(err error) int {
	if exception := new(ch.Exception); errors.As(err, &exception) {
		return int(exception.Code)
	} else if err == nil {
		return 0
	} else if found := codeInText.FindStringSubmatch(err.Error()); found != nil {
		code, _ := strconv.Atoi(found[1])
		return code
	}
	return 0
}

// isMissing reports UNKNOWN_TABLE and UNKNOWN_DATABASE.
func isMissing(err error) bool { return slices.Contains([]int{60, 81}, codeOf(err)) }

// isRowError reports whether the same values would always get this error, as from a user's
// constraint or materialized view. Any other error may be temporary.
func isRowError(err error) bool {
	return slices.Contains([]int{
		6,   // CANNOT_PARSE_TEXT
		38,  // CANNOT_PARSE_DATE
		41,  // CANNOT_PARSE_DATETIME
		69,  // ARGUMENT_OUT_OF_BOUND
		72,  // CANNOT_PARSE_NUMBER
		117, // INCORRECT_DATA
		131, // TOO_LARGE_STRING_SIZE
		153, // ILLEGAL_DIVISION
		321, // VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE
		395, // FUNCTION_THROW_IF_VALUE_IS_NON_ZERO
		469, // VIOLATED_CONSTRAINT
	}, codeOf(err))
}
