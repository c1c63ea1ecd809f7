import { OrderService } from './orders';

setTimeout(function onTimer(): void {
  new OrderService().importAll();
}, 20);
