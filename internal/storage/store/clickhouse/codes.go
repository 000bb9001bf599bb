package clickhouse

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	ch "github.com/ClickHouse/clickhouse-go/v2"
)

// Over HTTP, an exception may be only its text.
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

// blamesRow reports an error that the same values would always get, as from a
// constraint or a materialized view of the user's. Any other may pass.
func blamesRow(err error) bool {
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
