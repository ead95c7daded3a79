// Package protorow reads records with a schema straight into columns.
package protorow

import (
	"errors"

	"github.com/chute-ingest/chute/ingest/decode/format"
	"github.com/chute-ingest/chute/internal/registry"
)

// FromFile returns the format of records whose schema is in a file.
func FromFile(path, message string) (format.Format, error) { return nil, errors.ErrUnsupported }

// FromRegistry returns the format of records that name their schemas in a registry.
func FromRegistry(*registry.Client) (format.Format, error) { return nil, errors.ErrUnsupported }
