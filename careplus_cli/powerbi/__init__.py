"""A Power BI project (PBIP) on the warehouse: a semantic model and a report."""
