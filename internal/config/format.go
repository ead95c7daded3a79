package config

import (
	"crypto/sha256"
	"errors"
	"net/url"
	"strings"
)

func readSchemaRegistry(v value) (r SchemaRegistry) {
	given := v.read(keys{
		"url":           func(v value) { r.URL = convert(v, checkURL) },
		"user":          func(v value) { r.User = v.text() },
		"password":      func(v value) { r.Password, _ = v.verbatim() },
		"password_file": func(v value) { r.Password = convert(v, v.file.readSecret) },
	}, "url")
	exclusive(given, "password", "password_file")
	return r
}

func checkURL(text string) (string, error) {
	switch parsed, err := url.Parse(text); {
	case err != nil, parsed.Scheme != "http" && parsed.Scheme != "https", parsed.Host == "":
		return "", errors.New("must be a URL such as http://registry:8081")
	case parsed.User != nil:
		return "", errors.New("may not hold a login, since errors quote it: use user and password")
	}
	return text, nil
}

func readCSV(v value) (c CSV) {
	v.read(keys{
		"header": func(v value) { c.Header = v.oneOf("auto", "present", "absent") },
		"separator": func(v value) {
			switch text, ok := v.verbatim(); {
			case !ok:
			case strings.EqualFold(text, "tab"), text == `\t`:
				c.Separator = '\t'
			case len(text) == 1 && !strings.ContainsAny(text, "\"\\\r\n"):
				c.Separator = text[0]
			default:
				v.fault(`must be one character, such as ";", or tab`)
			}
		},
	})
	return c
}

func readSchema(v value) (s Schema) {
	v.read(keys{
		"file": func(v value) {
			s.File = convert(v, func(name string) (string, error) {
				path, text, err := v.file.readBeside(name)
				s.Digest = sha256.Sum256(text)
				return path, err
			})
		},
		"message": func(v value) { s.Message = v.text() },
	}, "file")
	return s
}

// checkFormat finds keys that do not fit the pipeline's format.
func checkFormat(p placed, hasRegistry bool) {
	_, hasCSV := p.given["csv"]
	_, hasSchema := p.given["schema"]
	needsSchema := p.Format == FormatAvro || p.Format == FormatProtobuf
	switch {
	case p.Format == "": // already at fault
	case hasCSV && p.Format != FormatCSV && p.Format != FormatTSV:
		p.at("csv").fault("needs format: csv or tsv")
	case hasSchema && !needsSchema:
		p.at("schema").fault("needs format: avro or protobuf")
	case needsSchema && !hasSchema && !hasRegistry:
		p.at("format").fault("needs schema.file in the pipeline, or schema_registry.url")
	case p.Schema.Message != "" && p.Format != FormatProtobuf:
		p.at("schema").fault("has a message, which only Protobuf needs")
	}
}
