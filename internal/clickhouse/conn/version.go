package conn

import (
	"cmp"
	"fmt"
)

// Version is a release of ClickHouse, as in 25.8.
type Version struct{ Year, Month int }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Year, v.Month) }

// Before reports whether v is the older release.
func (v Version) Before(other Version) bool {
	return cmp.Or(v.Year-other.Year, v.Month-other.Month) < 0
}

// Version is what the server said at the login.
func (c *Conn) Version() Version {
	server := c.client.ServerInfo()
	return Version{server.Major, server.Minor}
}
