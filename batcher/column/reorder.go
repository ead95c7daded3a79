package column

// Shuffler puts the rows of columns in another order. It is for one goroutine, and
// keeps as much memory as the largest buffers that it has met.
type Shuffler struct {
	// copy is a column's own buffers, without the columns inside it. Reading them in
	// order also brings them near the core before they are read out of order.
	copy Column
	// items has the order of the rows inside arrays, for each depth.
	items [][]uint32
}

// CanReorder reports whether a Shuffler takes the column.
func (c *Column) CanReorder() bool {
	for _, elem := range c.elems {
		if !elem.CanReorder() {
			return false
		}
	}
	return c.layout != variantLayout
}

// ReorderSize returns about how many bytes a Shuffler takes for the column.
func (c *Column) ReorderSize() (size int) {
	for _, elem := range c.elems {
		size = max(size, elem.ReorderSize())
	}
	if c.layout == arrayLayout {
		size += 4 * c.elems[0].Rows()
	}
	return size + len(c.data) + 8*len(c.ends)
}

// Held returns the bytes that are kept for the next time.
func (s *Shuffler) Held() int {
	held := cap(s.copy.data) + 8*cap(s.copy.ends)
	for _, items := range s.items {
		held += 4 * cap(items)
	}
	return held
}

// Reorder makes row order[i] of c its row i; order names each row once. Afterwards
// c may be read, or Reset.
func (s *Shuffler) Reorder(c *Column, order []uint32) { s.reorder(c, order, 0) }

func (s *Shuffler) reorder(c *Column, order []uint32, depth int) {
	if len(order) == 0 {
		return
	}
	inner := order
	s.takeData(&c.data)
	switch c.layout {
	case stringLayout:
		s.copy.ends, c.ends = append(s.copy.ends[:0], c.ends...), c.ends[:0]
		c.gatherStrings(&s.copy, order)
	case arrayLayout:
		if depth == len(s.items) {
			s.items = append(s.items, nil)
		}
		s.items[depth] = c.gatherSpans(&s.copy, order, 0, s.items[depth])
		inner, depth = s.items[depth], depth+1
	default:
		gatherFixed(&c.data, s.copy.data, c.width, order)
	}
	if c.nullable && c.dict == nil {
		s.takeData(&c.nulls)
		gatherFixed(&c.nulls, s.copy.data, 1, order)
	}
	if c.Absent != nil {
		s.reorder(c.Absent, order, depth)
	}
	for _, elem := range c.elems {
		s.reorder(elem, inner, depth)
	}
}

func (s *Shuffler) takeData(data *[]byte) {
	s.copy.data, *data = append(s.copy.data[:0], *data...), (*data)[:0]
}
