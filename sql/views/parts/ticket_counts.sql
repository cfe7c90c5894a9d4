COUNT(*) AS tickets,
COALESCE(SUM(is_resolved), 0) AS resolved,
COALESCE(SUM(is_escalated), 0) AS escalated,
COALESCE(SUM(is_open), 0) AS still_open
