SELECT digest, formats, lines, spans, logs, metric_points FROM raw_parts;
