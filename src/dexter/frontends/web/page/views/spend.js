export const title = "Spend";
export async function show() {}
