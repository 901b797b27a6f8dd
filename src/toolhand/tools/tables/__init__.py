"""CSV, TSV and Excel files as tables: reading, querying and writing them."""

DELIMITED = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

type Cell = str | int | float  # only a workbook has cells that are already numbers
