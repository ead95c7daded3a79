package catalog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/ch-go/proto"

	chconn "github.com/chute-ingest/chute/internal/clickhouse/conn"
	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

// exchangeTimeout bounds each login and query. Bounding a node's whole survey
// instead would shut out a distant node for good.
const exchangeTimeout = 2500 * time.Millisecond

const (
	errAccessDenied         proto.Error = 497
	errAuthenticationFailed proto.Error = 516
)

var errNoAnswer = fmt.Errorf("no answer within %s", exchangeTimeout)

// systemTables reads one node's system tables.
type systemTables struct {
	address string
	conn    *chconn.Conn
}

func exchangeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, exchangeTimeout, errNoAnswer)
}

func openSystemTables(ctx context.Context, address string, o chconn.Options) (*systemTables, error) {
	ctx, cancel := exchangeContext(ctx)
	defer cancel()
	conn, err := chconn.Dial(ctx, address, o)
	switch proto.Error(chconn.Code(err)) {
	case errAuthenticationFailed, proto.ErrUnknownUser, proto.ErrWrongPassword, proto.ErrRequiredPassword:
		return nil, refuse("user %q cannot log in: check clickhouse.user and clickhouse.password (%w)", o.User, err)
	default:
		return &systemTables{address: address, conn: conn}, err
	}
}

// Select makes it a topology.Querier.
func (c *systemTables) Select(ctx context.Context, query string, args ...string) ([][]string, error) {
	ctx, cancel := exchangeContext(ctx)
	defer cancel()
	rows, err := c.conn.Select(ctx, query, args...)
	return rows, blameVersion(c.conn.Version(), err)
}

// table is a row of system.tables.
type table struct {
	name         chsql.Table
	uuid         string // empty in a database without UUIDs
	engine       string
	engineFull   string
	create       string // of a materialized view only
	partitionKey string
	sortingKey   string
	hasRows      bool
	views        []chsql.Table // that an insert feeds
}

// tables returns those of names that exist and that the user may see.
func (c *systemTables) tables(ctx context.Context, names ...chsql.Table) (map[chsql.Table]*table, error) {
	// An engine that does not count its rows may well hold some.
	rows, err := c.Select(ctx, `
		SELECT database, name, if(empty(uuid), '', toString(uuid)), engine, engine_full,
			if(engine = 'MaterializedView', create_table_query, ''), partition_key,
			toString(ifNull(total_rows, 1) > 0), view_database, view_name, sorting_key
		FROM (
			SELECT database, name, uuid, engine, engine_full, create_table_query, partition_key, sorting_key, total_rows,
				dependencies_database, dependencies_table
			FROM system.tables WHERE `+among("name", names)+`)
		LEFT ARRAY JOIN dependencies_database AS view_database, dependencies_table AS view_name
		ORDER BY view_database, view_name`)
	if err != nil {
		return nil, err
	}
	tables := map[chsql.Table]*table{}
	for _, row := range rows {
		name := chsql.Table{Database: row[0], Name: row[1]}
		if tables[name] == nil {
			tables[name] = &table{
				name: name, uuid: row[2], engine: row[3], engineFull: row[4],
				create: row[5], partitionKey: row[6], sortingKey: row[10], hasRows: row[7] == "1",
			}
		}
		if row[9] != "" {
			tables[name].views = append(tables[name].views, chsql.Table{Database: row[8], Name: row[9]})
		}
	}
	return tables, nil
}

// among is a condition that holds for names, and perhaps for their namesakes in
// each other's databases. The server can apply this form before it visits a table.
func among(nameColumn string, names []chsql.Table) string {
	var databases, tables []string
	for _, name := range names {
		databases = append(databases, chsql.Literal(name.Database))
		tables = append(tables, chsql.Literal(name.Name))
	}
	return fmt.Sprintf("database IN (%s) AND %s IN (%s)", strings.Join(databases, ", "), nameColumn, strings.Join(tables, ", "))
}

// column is a row of system.columns.
type column struct{ name, typ, kind, expression string }

func (c *systemTables) columns(ctx context.Context, name chsql.Table) ([]column, error) {
	rows, err := c.Select(ctx, `
		SELECT name, type, default_kind, default_expression
		FROM system.columns WHERE database = {p1:String} AND table = {p2:String} ORDER BY position`, name.Database, name.Name)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("the columns of %s are hidden: GRANT SHOW COLUMNS ON %s", name, name.SQL())
	}
	columns := make([]column, len(rows))
	for i, row := range rows {
		columns[i] = column{row[0], row[1], row[2], row[3]}
	}
	return columns, nil
}

// replica is a row of system.replicas.
type replica struct {
	path, name string
	// peers names all the table's replicas, this one included. It is empty
	// while the node cannot read Keeper.
	peers []string
}

func (c *systemTables) replicas(ctx context.Context, names []chsql.Table) (map[chsql.Table]replica, error) {
	rows, err := c.Select(ctx, `
		SELECT database, table, zookeeper_path, replica_name, if(zookeeper_exception = '', peer, '')
		FROM (
			SELECT database, table, zookeeper_path, replica_name, zookeeper_exception, replica_is_active
			FROM system.replicas WHERE `+among("table", names)+`)
		LEFT ARRAY JOIN mapKeys(replica_is_active) AS peer`)
	if err != nil {
		return nil, fmt.Errorf("reading system.replicas, which asks Keeper: %w", err)
	}
	replicas := map[chsql.Table]replica{}
	for _, row := range rows {
		name := chsql.Table{Database: row[0], Name: row[1]}
		r := replica{path: row[2], name: row[3], peers: replicas[name].peers}
		if row[4] != "" {
			r.peers = append(r.peers, row[4])
		}
		replicas[name] = r
	}
	return replicas, nil
}

// windowDefaults returns the server's deduplication settings. It must be the
// last use of the catalog, since a denied query closes the connection.
func (c *systemTables) windowDefaults(ctx context.Context, replicated bool) (map[string]string, error) {
	const query = "SELECT name, value FROM system.%s WHERE name LIKE '%%deduplication_window%%'"
	rows, err := c.Select(ctx, fmt.Sprintf(query, "merge_tree_settings"))
	if err == nil && replicated {
		// Only this table shows the server's <replicated_merge_tree> section.
		const source = "replicated_merge_tree_settings"
		var overrides [][]string
		overrides, err = c.selectIfGranted(ctx, source, fmt.Sprintf(query, source))
		rows = append(rows, overrides...)
	}
	defaults := map[string]string{}
	for _, row := range rows {
		defaults[row[0]] = row[1]
	}
	return defaults, err
}

// selectIfGranted reads a system table whose grant is optional. Looking first keeps
// most denials out of the server's log; one that comes all the same closes the connection.
func (c *systemTables) selectIfGranted(ctx context.Context, systemTable, query string, args ...string) ([][]string, error) {
	name := chsql.Table{Database: "system", Name: systemTable}
	visible, err := c.tables(ctx, name)
	if err != nil || visible[name] == nil {
		return nil, err
	}
	rows, err := c.Select(ctx, query, args...)
	if proto.Error(chconn.Code(err)) == errAccessDenied {
		return nil, nil
	}
	return rows, err
}

// zone returns the server's own time zone, whatever the user's session_timezone.
func (c *systemTables) zone(ctx context.Context) (string, error) {
	rows, err := c.Select(ctx, "SELECT serverTimezone()")
	if err != nil {
		return "", err
	}
	if len(rows) == 0 {
		return "", errors.New("the server named no time zone")
	}
	return rows[0][0], nil
}

// number reads a setting, cut down to what fits every integer and duration it feeds.
func number(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 31)
	if errors.Is(err, strconv.ErrRange) {
		err = nil
	}
	return int(n), err
}

func missingTable(name chsql.Table) error {
	return fmt.Errorf("table %s does not exist, or is hidden: create it, or GRANT SHOW TABLES, SHOW COLUMNS ON %s", name, name.SQL())
}
