package catalog

import "time"

// Window is how long the stores remember a token, if a part is written every partInterval.
func (t ShardTables) Window(partInterval time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	byParts := time.Duration(min(float64(t.WindowParts)*float64(partInterval), float64(century)))
	if t.WindowTime > 0 {
		return min(byParts, t.WindowTime)
	}
	return byParts
}
