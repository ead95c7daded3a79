package expr

// A fault is why a row has no value.
type fault = uint8

const (
	noFault fault = iota

	// The server throws for these.
	divisionByZero
	notFinite
	notAnInteger
	notAUUID
	notAMember
	tooLong
	outOfRange
	nullValue
	negativeShift

	// For these the server throws, or its result depends on its version, its
	// settings, its processor or the other rows of the block.
	unsureNumber
	unsureTime
	unsureText
	unsureNull
	unsureElement
	unsureHash
	unsureCondition
	unsureUUID
	unsureLength
)

func serverThrows(f fault) bool { return f != noFault && f < unsureNumber }

func cause(f fault) string {
	return [...]string{
		divisionByZero:  "division by zero",
		notFinite:       "an infinite number or NaN is converted to an integer",
		notAnInteger:    "text that is not an integer is converted to one",
		notAUUID:        "text that is not a UUID is converted to one",
		notAMember:      "a value is not a member of the Enum",
		tooLong:         "text is too long for the FixedString",
		outOfRange:      "a value is out of range for the type it is converted to",
		nullValue:       "NULL is converted to a type that is not Nullable",
		negativeShift:   "a shift by a negative number of bits",
		unsureNumber:    "a number overflows, and the server's result cannot be reproduced",
		unsureTime:      "a time is outside the range in which the server's result can be reproduced",
		unsureText:      "text is not in the standard form of the type it is converted to",
		unsureNull:      "assumeNotNull is given a computed NULL, for which the server's result is arbitrary",
		unsureElement:   "an element is missing whose type has no zero",
		unsureCondition: "the condition of a choice between floats or Nullable values is neither 0 nor 1, for which the server's result is arbitrary",
		unsureUUID:      "text has the length of a UUID but other digits, which older servers read as some UUID",
		unsureLength:    "text is too long for the Nullable FixedString, which older servers refuse",
		unsureHash:      "farmHash64 of 512 bytes or more depends on the server's processor",
	}[f]
}
