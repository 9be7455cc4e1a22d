import type { DatabaseSyncInstance } from "@photostructure/sqlite";

export const SHOP_CONFIG = `timezone: UTC
warehouse: duckdb:warehouse.duckdb
sources:
  shop: sqlite:shop.db
tables:
  # A small master: swapped whole.
  products: { mode: replace }
  # New and changed rows are merged by key. Deleted ones move to original_history.orders__deleted.
  orders: { mode: incremental, cursor: updated_at }
  # The shop knows only today's stock. This keeps a table a day for two weeks, and each month's last.
  stock: { mode: snapshot, at: "02:00", retention: { daily: 14, monthly: 12 } }
  # Prices seldom change, so only the changes are stored. The view still shows every row for every day.
  prices: { mode: snapshot, at: "02:00", layout: delta }
`;

const PRODUCTS = ["matcha", "sencha", "hojicha", "genmaicha", "kyusu teapot", "bamboo whisk"];

/** A tea shop in SQLite, which does the same business every time. */
export class Shop {
  private readonly database: DatabaseSyncInstance;
  private seed = 7;

  constructor(database: DatabaseSyncInstance) {
    this.database = database;
    database.exec(`
      PRAGMA synchronous = OFF;
      CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
      CREATE TABLE prices (product_id INTEGER PRIMARY KEY, price DECIMAL(8,2) NOT NULL);
      CREATE TABLE stock (product_id INTEGER PRIMARY KEY, quantity INTEGER NOT NULL);
      CREATE TABLE orders (id INTEGER PRIMARY KEY, product_id INTEGER NOT NULL, quantity INTEGER NOT NULL,
        status TEXT NOT NULL, ordered_at DATETIME NOT NULL, updated_at DATETIME NOT NULL);
      CREATE INDEX orders_updated_at ON orders (updated_at);`);
    for (const name of PRODUCTS) this.run("INSERT INTO products (name) VALUES (?)", name);
    database.exec(
      "INSERT INTO prices SELECT id, 4.5 * id + 7 FROM products; INSERT INTO stock SELECT id, 60 + 9 * id FROM products",
    );
  }

  private run(sql: string, ...values: (string | number)[]): void {
    this.database.prepare(sql).run(...values);
  }

  private roll(sides: number): number {
    this.seed = (this.seed * 48_271) % 2_147_483_647;
    return 1 + (this.seed % sides);
  }

  /** The day that ends at `now`: shipments, new orders, deliveries of stock, and now and then a new price. */
  trade(now: Date): void {
    const stamp = (minutesAgo: number): string =>
      new Date(+now - minutesAgo * 60_000).toISOString().slice(0, 19).replace("T", " ");
    this.run("UPDATE orders SET status = 'shipped', updated_at = ? WHERE status = 'paid'", stamp(900));
    for (let order = 10 + this.roll(10); order > 0; order--) {
      const [product, quantity, at] = [this.roll(PRODUCTS.length), this.roll(4), stamp(order * 30)];
      this.run("INSERT INTO orders VALUES (NULL, ?, ?, 'paid', ?, ?)", product, quantity, at, at);
      this.run("UPDATE stock SET quantity = quantity - ? WHERE product_id = ?", quantity, product);
    }
    this.run("UPDATE stock SET quantity = quantity + 70 WHERE quantity < 25");
    if (this.roll(5) === 1)
      this.run("UPDATE prices SET price = price + 0.5 WHERE product_id = ?", this.roll(PRODUCTS.length));
  }

  /** Maintenance SQL of the kind that no cursor shows. */
  tidyUp(): void {
    this.run("UPDATE orders SET status = 'refunded' WHERE id IN (3, 5, 8)");
    this.run("DELETE FROM orders WHERE id = 13");
  }

  close(): void {
    this.database.close();
  }
}
