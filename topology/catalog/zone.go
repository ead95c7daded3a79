package catalog

import "time"

func commonZone(nodes []*node) (*time.Location, error) {
	var common *time.Location
	for _, n := range nodes {
		zone, err := time.LoadLocation(n.zone)
		switch {
		case err != nil:
			return nil, refuse("%s is in a time zone that this host does not know: install tzdata (%w)", n.address, err)
		case common == nil:
			common = zone
		case !sameOffsets(common, zone) || !sameOffsets(zone, common):
			return nil, refuse("%s is in the time zone %s but %s in %s, so they read times and compute keys differently: give all nodes one timezone",
				nodes[0].address, common, n.address, zone)
		}
	}
	return common, nil
}

// sameOffsets reports whether b has a's offset at each of a's changes within the
// range of DateTime64. Names would tell UTC from Etc/UTC.
func sameOffsets(a, b *time.Location) bool {
	if a.String() == b.String() {
		return true
	}
	for at := time.Date(1900, 1, 1, 0, 0, 0, 0, a); !at.IsZero() && at.Year() < 2300; {
		_, inA := at.Zone()
		if _, inB := at.In(b).Zone(); inA != inB {
			return false
		}
		// Under a recurring rule, the end of a leap year is reported a day early,
		// so the end may not lie ahead.
		_, end := at.ZoneBounds()
		if !end.IsZero() && !end.After(at) {
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
	return true
}
