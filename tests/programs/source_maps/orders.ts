// Types and comments make the lines here differ from those that run.
interface Order {
  id: number;
  note: '注文 😀';
}

type Orders = Order[];

function parseOrder(milliseconds: number): void {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  Atomics.wait(cell, 0, 0, milliseconds); // <- blocks
}

const größePrüfen = async (orders: Orders): Promise<void> => {
  parseOrder(400 + orders.length); // <- checks
};

export class OrderService {
  importAll(): void {
    void größePrüfen([]); // <- imports
  }
}
