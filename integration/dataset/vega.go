package dataset

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/chute-ingest/chute/integration/internal/cache"
	"github.com/chute-ingest/chute/integration/testcluster"
)

const (
	vegaVersion = "3.3.1"
	flightsFile = "flights.jsonl"
)

func fetchVega(ctx context.Context) (string, error) {
	return cache.NPMPackage{
		Name:    "vega-datasets",
		Version: vegaVersion,
		SHA256: map[string]string{
			"data/earthquakes.json":   "a42702a83ffbae679f95d1fa53e2cae0bae13b21e599a68cdd50a44fc52129f7",
			"data/flights-3m.parquet": "dbeb920c90f59b6ccaff823dcc3d08f25a97fa1ce128d93f40be4e931f5900b0",
		},
	}.Fetch(ctx)
}

// Flights returns 3,000,000 US domestic flights of 2001, as flat records. Delays
// may be negative, and a few records are equal to others. The first call on a
// machine starts a node to convert them, so it needs testcluster.Main.
func Flights(ctx context.Context) (Dataset, error) {
	dir, err := cache.Ensure(ctx, "flights-"+vegaVersion, func(dir string) error {
		return convertFlights(ctx, filepath.Join(dir, flightsFile))
	})
	if err != nil {
		return Dataset{}, err
	}
	lines, err := os.ReadFile(filepath.Join(dir, flightsFile))
	if err != nil {
		return Dataset{}, err
	}
	records := bytes.Split(bytes.TrimSuffix(lines, []byte("\n")), []byte("\n"))
	return Dataset{
		Name:   "flights",
		Credit: "US Bureau of Transportation Statistics, through vega-datasets",
		Columns: []Field{
			{Name: "date", Type: "DateTime('UTC')"},
			{Name: "delay", Type: "Int16"},
			{Name: "distance", Type: "UInt16"},
			{Name: "origin", Type: "LowCardinality(String)"},
			{Name: "destination", Type: "LowCardinality(String)"},
		},
		Layout:    "PARTITION BY toYYYYMM(date) ORDER BY (origin, date)",
		Rows:      len(records),
		Records:   slices.Values(records),
		published: records,
	}, nil
}

func convertFlights(ctx context.Context, path string) error {
	vega, err := fetchVega(ctx)
	if err != nil {
		return err
	}
	// A full server reads files only below user_files_path. The embedded engine
	// reads relative to its own folder, so the query names the file in full.
	cluster, err := testcluster.Start(ctx, testcluster.Options{
		Version:   testcluster.Newest,
		ServerXML: "<user_files_path>" + html.EscapeString(vega) + "/</user_files_path>",
	})
	if err != nil {
		return err
	}
	defer cluster.Close()
	lines, err := cluster.Nodes[0].Stream(ctx, fmt.Sprintf(
		`SELECT * REPLACE (toDateTime(date, 'UTC') AS date) FROM file(unhex('%x'), Parquet)
		SETTINGS max_threads = 1, input_format_parquet_preserve_order = 1 FORMAT JSONEachRow`,
		filepath.Join(vega, "flights-3m.parquet")))
	if err != nil {
		return err
	}
	defer lines.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, lines)
	return errors.Join(err, file.Close())
}

// Numbers are read as text and cast, because a cast can round exactly.
const earthquakesServerMapping = `SELECT id, properties.time, properties.updated, toFloat64(properties.mag), properties.magType,
	properties.place, properties.felt, properties.alert, properties.tz, properties.sig,
	toFloat64(geometry.coordinates[1]), toFloat64(geometry.coordinates[2]), toFloat64(geometry.coordinates[3])
FROM input('id String, geometry Tuple(coordinates Array(String)), properties Tuple(
	time DateTime64(3), updated DateTime64(3), mag Nullable(String), magType String, place String,
	felt Nullable(UInt32), alert Nullable(String), tz Int16, sig UInt16)')
SETTINGS precise_float_parsing = 1`

// Earthquakes returns one week of 2018, as 1,707 nested GeoJSON features with
// nulls and times in milliseconds. tz is mostly negative.
func Earthquakes(ctx context.Context) (Dataset, error) {
	vega, err := fetchVega(ctx)
	if err != nil {
		return Dataset{}, err
	}
	text, err := os.ReadFile(filepath.Join(vega, "earthquakes.json"))
	if err != nil {
		return Dataset{}, err
	}
	var collection struct{ Features []json.RawMessage }
	if err := json.Unmarshal(text, &collection); err != nil {
		return Dataset{}, fmt.Errorf("read the earthquakes: %w", err)
	}
	records := make([][]byte, len(collection.Features))
	for i, feature := range collection.Features {
		records[i] = feature
	}
	return Dataset{
		Name:   "earthquakes",
		Credit: "US Geological Survey, through vega-datasets",
		Columns: []Field{
			{Name: "id", Type: "String"},
			{Name: "time", Type: "DateTime64(3, 'UTC')", Path: "properties.time"},
			{Name: "updated", Type: "DateTime64(3, 'UTC')", Path: "properties.updated"},
			{Name: "magnitude", Type: "Nullable(Float64)", Path: "properties.mag"},
			{Name: "magnitude_type", Type: "LowCardinality(String)", Path: "properties.magType"},
			{Name: "place", Type: "String", Path: "properties.place"},
			{Name: "felt", Type: "Nullable(UInt32)", Path: "properties.felt"},
			{Name: "alert", Type: "LowCardinality(Nullable(String))", Path: "properties.alert"},
			{Name: "tz", Type: "Int16", Path: "properties.tz"},
			{Name: "significance", Type: "UInt16", Path: "properties.sig"},
			{Name: "longitude", Type: "Float64", Path: "geometry.coordinates[0]"},
			{Name: "latitude", Type: "Float64", Path: "geometry.coordinates[1]"},
			{Name: "depth", Type: "Float64", Path: "geometry.coordinates[2]"},
		},
		Layout:        "ORDER BY (time, id)",
		Rows:          len(records),
		Records:       slices.Values(records),
		published:     records,
		serverMapping: earthquakesServerMapping,
	}, nil
}
