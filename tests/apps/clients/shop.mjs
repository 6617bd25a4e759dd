// What the Node clients share: their arguments and their one tool.

export const streamed = process.argv[2] === "streamed";
export const message = process.argv[3];

export async function refundOrder(order) {
  const reply = await fetch(`${process.env.PAYMENTS_URL}/refunds`, { method: "POST", body: JSON.stringify(order) });
  if (!reply.ok) throw new Error(`the payment service answered ${reply.status}`);
  return reply.text();
}
