-- Reads nothing; makes the macros that turn a cell of any type into text, a flag, a time or a list.

-- Trimming copies, so only cells that need it are trimmed.
CREATE MACRO trimmed(cell) AS CASE WHEN cell LIKE ' %' OR cell LIKE '% ' THEN trim(cell) ELSE cell END;

-- typeof() is folded before the query runs, so a column pays only for its own branch.
CREATE MACRO as_text(cell) AS CASE
    WHEN typeof(cell) = 'VARCHAR' THEN
        CASE WHEN trimmed(cell::VARCHAR) NOT IN ('', '\N', 'NULL', 'null', 'NaN') THEN trimmed(cell::VARCHAR) END
    -- pandas stores whole numbers as floats once one of them is missing.
    WHEN typeof(cell) IN ('DOUBLE', 'FLOAT') THEN nullif(regexp_replace(cell::VARCHAR, '\.0$', ''), 'nan')
    ELSE cell::VARCHAR
END;

CREATE MACRO as_number(cell) AS
    CASE WHEN isfinite(TRY_CAST(cell AS DOUBLE)) THEN TRY_CAST(cell AS DOUBLE) END;

CREATE MACRO as_flag(cell) AS CASE
    WHEN typeof(cell) <> 'VARCHAR' THEN CASE TRY_CAST(cell AS DOUBLE) WHEN 0 THEN false WHEN 1 THEN true END
    WHEN cell::VARCHAR = '0' THEN false
    WHEN cell::VARCHAR = '1' THEN true
    WHEN lower(trimmed(cell::VARCHAR)) IN ('false', 'f', 'no', 'n', '0.0') THEN false
    WHEN lower(trimmed(cell::VARCHAR)) IN ('true', 't', 'yes', 'y', '1.0') THEN true
    ELSE CASE TRY_CAST(replace(cell::VARCHAR, ',', '.') AS DOUBLE) WHEN 0 THEN false WHEN 1 THEN true END
END;

-- Nothing is shown with a chance of 0. Below 1, a comma can only be a decimal one.
CREATE MACRO if_chance(number) AS CASE WHEN number > 0 AND number <= 1 THEN number END;
CREATE MACRO as_chance(cell) AS if_chance(TRY_CAST(replace(cell::VARCHAR, ',', '.') AS FLOAT));

-- Times are microseconds from here on. From 1990 to 2100, an epoch's size tells its unit.
CREATE MACRO from_epoch(cell, number) AS CASE
    WHEN number BETWEEN 6.3e8 AND 4.1e9 THEN (number * 1e6)::BIGINT
    WHEN number BETWEEN 6.3e11 AND 4.1e12 THEN (number * 1e3)::BIGINT
    WHEN number BETWEEN 6.3e14 AND 4.1e15 THEN number::BIGINT
    WHEN number BETWEEN 6.3e17 AND 4.1e18 THEN TRY_CAST(cell AS BIGINT) // 1000
END;

-- A failed cast is slow, so dates are not tried. A float32, or a spreadsheet's 1.65E+12, has lost the time for good.
CREATE MACRO epoch_number(cell) AS CASE
    WHEN typeof(cell) LIKE 'TIMESTAMP%' OR typeof(cell) = 'FLOAT' THEN NULL
    WHEN typeof(cell) <> 'VARCHAR' THEN TRY_CAST(cell AS DOUBLE)
    WHEN cell::VARCHAR NOT LIKE '____-%' AND NOT (contains(cell::VARCHAR, 'E+') AND strlen(cell::VARCHAR) < 15)
        THEN TRY_CAST(cell AS DOUBLE)
END;

-- Zero dates such as 0001-01-01 and 1970-01-01 stand for "unknown", and 24-01-02 is not in the year 24.
CREATE MACRO if_plausible(micros) AS CASE WHEN micros BETWEEN 1 AND 4100000000000000 THEN micros END;

CREATE MACRO as_time(cell, number) AS CASE
    WHEN typeof(cell) LIKE 'TIMESTAMP%' AND typeof(cell) NOT LIKE '%ZONE%' AND getvariable('naive_is_utc')
        THEN if_plausible(epoch_us(TRY_CAST(cell AS TIMESTAMP)))
    WHEN typeof(cell) LIKE 'TIMESTAMP%' OR typeof(cell) = 'DATE'
        THEN if_plausible(epoch_us(TRY_CAST(cell AS TIMESTAMPTZ)))
    WHEN getvariable('time_pattern') IS NOT NULL THEN if_plausible(epoch_us(
        try_strptime(as_text(cell), coalesce(getvariable('time_pattern'), '%Y'))::TIMESTAMPTZ
    ))
    WHEN getvariable('time_unit') = 'ns' THEN TRY_CAST(cell AS BIGINT) // 1000
    WHEN getvariable('time_unit') IS NOT NULL THEN
        TRY_CAST(number * CASE getvariable('time_unit') WHEN 's' THEN 1e6 WHEN 'ms' THEN 1e3 ELSE 1 END AS BIGINT)
    WHEN number IS NOT NULL THEN from_epoch(cell, number)
    ELSE if_plausible(epoch_us(TRY_CAST(cell::VARCHAR AS TIMESTAMPTZ)))
END;

-- ["a", "b"], ['a', 'b'], {a,b}, a|b and so on.
CREATE MACRO as_list(cell, separator) AS CASE
    WHEN cell LIKE '[%' AND json_valid(cell)
        THEN list_transform(json_extract_string(cell, '$[*]'), lambda part: as_text(part))
    ELSE coalesce(list_filter(
        list_transform(
            string_split(regexp_replace(trim(cell), '^\[(.*)\]$|^\{([^:]*)\}$', '\1\2', 's'), separator),
            lambda part: as_text(trim(part, E' \n''"'))
        ),
        lambda part: part IS NOT NULL
    ), [])
END;

-- A row's origin is its file's number and its line in one integer, which also gives the row order.
CREATE MACRO origin_of(file, line) AS (file::BIGINT << 40) + line;
CREATE MACRO file_of(origin) AS origin >> 40;
CREATE MACRO line_of(origin) AS origin & ((1::BIGINT << 40) - 1);
