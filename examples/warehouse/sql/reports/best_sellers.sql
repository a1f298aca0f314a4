-- The three products of each category that sold the most units in each month.
SELECT month, category, product_name, units
FROM reports.product_sales
QUALIFY RANK() OVER (PARTITION BY month, category ORDER BY units DESC) <= 3
