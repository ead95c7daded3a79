package conn

import (
	"context"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
)

// Holds reports whether the user may use a privilege, written as after GRANT:
// "INSERT ON db.t". Servers without CHECK GRANT answer with a syntax error.
func (c *Conn) Holds(ctx context.Context, privilege string) (held bool, err error) {
	var answer proto.ColUInt8
	err = c.do(ctx, ch.Query{
		Body:   "CHECK GRANT " + privilege,
		Result: proto.Results{{Data: &answer}},
		OnResult: func(context.Context, proto.Block) error {
			held = held || len(answer) > 0 && answer[0] != 0
			return nil
		},
	})
	return held, err
}

// IsForbidden reports whether the server refused a query for the user's grants or read-only profile.
func IsForbidden(err error) bool {
	return Code(err) == int(proto.ErrReadonly) || LacksGrant(err)
}

// LacksGrant reports whether the server refused a query for the user's grants.
func LacksGrant(err error) bool { return Code(err) == int(errAccessDenied) }
